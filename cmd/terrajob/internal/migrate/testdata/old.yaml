# Left exactly as it is.
apiVersion: v1
kind:   ConfigMap
metadata: {name: untouched}
---
# The network.
apiVersion: infra.contrib.fluxcd.io/v1alpha2
kind: Terraform
metadata:
  name: network
  namespace: team-a
  finalizers: [finalizers.tf.contrib.fluxcd.io]
spec:
  interval: 10m # often enough
  # We were in a hurry.
  force: yes
  planOnly: true
  sourceRef: &source
    kind: GitRepository
    name: infra
    namespace: flux-system
  backendConfig:
    secretSuffix: net
    inClusterConfig: true
  tfstate: {forceUnlock: auto, lockTimeout: 1m}
  vars:
    - name: agent
      value: "007"
    - name: source
      value: *source
  runnerPodTemplate:
    spec:
      image: registry.example.com/tf-runner:1
      env: [{name: A, value: b}]
status:
  lastAppliedRevision: main
---
apiVersion: v1
kind: List
items:
  - apiVersion: infra.contrib.fluxcd.io/v1alpha2
    kind: Terraform
    metadata: {name: hosted}
    spec:
      approvePlan: plan-main-b8e362c206
      sourceRef: {kind: OCIRepository, name: infra}
      serviceAccountName: deployer
      upgradeOnInit: true
      branchPlanner: {enablePathScope: true}
      cloud:
        organization: ${acme}
        token: secret-token
        workspaces: {tags: [a, b]}
