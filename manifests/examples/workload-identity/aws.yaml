# IRSA. With EKS Pod Identity, leave the annotation out and associate the role with the service account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: aws-deployer
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/network-deployer
---
apiVersion: terrajob.dev/v1alpha1
kind: Terraform
metadata:
  name: aws-network
spec:
  sourceRef: {kind: GitRepository, name: infra}
  path: stacks/aws-network
  serviceAccountName: aws-deployer
  runnerPodTemplate:
    spec:
      env:
        - {name: AWS_REGION, value: eu-west-1}
      resources: # The AWS provider is large.
        requests: {memory: 1Gi, ephemeral-storage: 3Gi}
        limits: {memory: 2Gi}
