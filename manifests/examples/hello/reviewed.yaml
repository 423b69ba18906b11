# Without approvePlan, each plan waits for "terrajob approve reviewed".
apiVersion: terrajob.dev/v1alpha1
kind: Terraform
metadata:
  name: reviewed
spec:
  sourceRef: {kind: ConfigMap, name: reviewed}
  vars:
    - {name: greeting, value: Welcome}
  destroyResourcesOnDeletion: true
