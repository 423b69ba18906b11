# Microsoft Entra Workload ID. Its webhook acts on the pod's label.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: azure-deployer
  annotations:
    azure.workload.identity/client-id: 00000000-0000-0000-0000-000000000000
---
apiVersion: terrajob.dev/v1alpha1
kind: Terraform
metadata:
  name: azure-network
spec:
  sourceRef: {kind: GitRepository, name: infra}
  path: stacks/azure-network
  serviceAccountName: azure-deployer
  runnerPodTemplate:
    metadata:
      labels:
        azure.workload.identity/use: "true"
    spec:
      env:
        - {name: ARM_USE_AKS_WORKLOAD_IDENTITY, value: "true"}
        - {name: ARM_SUBSCRIPTION_ID, value: 00000000-0000-0000-0000-000000000000}
