# Workload Identity Federation for GKE. It needs the metadata service, so leave networkPolicy.blockMetadata off.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gcp-deployer
  annotations:
    iam.gke.io/gcp-service-account: network-deployer@my-project.iam.gserviceaccount.com
---
apiVersion: terrajob.dev/v1alpha1
kind: Terraform
metadata:
  name: gcp-network
spec:
  sourceRef: {kind: GitRepository, name: infra}
  path: stacks/gcp-network
  serviceAccountName: gcp-deployer
  runnerPodTemplate:
    spec:
      env:
        - {name: GOOGLE_PROJECT, value: my-project}
