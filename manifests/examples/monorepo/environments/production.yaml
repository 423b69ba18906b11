apiVersion: terrajob.dev/v1alpha1
kind: Terraform
metadata:
  name: production-network
spec:
  sourceRef: {kind: ConfigMap, name: monorepo}
  path: stacks/network
  interval: 1h
  approvePlan: auto
  requireApprovalFor: [delete, replace]
  vars:
    - {name: cidr, value: 10.2.0.0/16}
  writeOutputsToSecret: {name: production-network-outputs}
---
apiVersion: terrajob.dev/v1alpha1
kind: Terraform
metadata:
  name: production-service
spec:
  sourceRef: {kind: ConfigMap, name: monorepo}
  path: stacks/service
  interval: 1h
  approvePlan: auto
  requireApprovalFor: [delete, replace]
  dependsOn:
    - name: production-network
  varsFrom:
    - {kind: Secret, name: production-network-outputs}
  tfVarsFiles: [environments/production.tfvars]
  writeOutputsToSecret: {name: production-service-outputs}
