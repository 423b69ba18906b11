apiVersion: terrajob.dev/v1alpha1
kind: Terraform
metadata:
  name: staging-network
spec:
  sourceRef: {kind: ConfigMap, name: monorepo}
  path: stacks/network
  interval: 1h
  approvePlan: auto
  vars:
    - {name: cidr, value: 10.1.0.0/16}
  writeOutputsToSecret: {name: staging-network-outputs}
---
apiVersion: terrajob.dev/v1alpha1
kind: Terraform
metadata:
  name: staging-service
spec:
  sourceRef: {kind: ConfigMap, name: monorepo}
  path: stacks/service
  interval: 1h
  approvePlan: auto
  dependsOn:
    - name: staging-network
  varsFrom:
    - {kind: Secret, name: staging-network-outputs}
  tfVarsFiles: [environments/staging.tfvars]
  writeOutputsToSecret: {name: staging-service-outputs}
