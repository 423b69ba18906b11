# Left exactly as it is.
apiVersion: v1
kind:   ConfigMap
metadata: {name: untouched}
---
# The network.
apiVersion: terrajob.dev/v1alpha1
kind: Terraform
metadata:
  name: network
  namespace: team-a
  annotations:
    terrajob.dev/state-secret-suffix: net
spec:
  interval: 10m # often enough
  # We were in a hurry.
  sourceRef:
    kind: GitRepository
    name: infra
    namespace: flux-system
  backendConfig:
    managed: true
  tfstate: {lockTimeout: 1m}
  vars:
    - name: agent
      value: "007"
    - name: source
      value:
        kind: GitRepository
        name: infra
        namespace: flux-system
  runnerPodTemplate:
    spec:
      env: [{name: A, value: b}]
  approvePlan: auto
---
apiVersion: v1
kind: List
items:
  - apiVersion: terrajob.dev/v1alpha1
    kind: Terraform
    metadata: {name: hosted}
    spec:
      sourceRef: {kind: OCIRepository, name: infra}
      serviceAccountName: deployer
      upgradeOnInit: true
      backendConfig:
        customConfiguration: |
          cloud {
            organization = "$${acme}"
            workspaces {
              tags = ["a", "b"]
            }
          }
