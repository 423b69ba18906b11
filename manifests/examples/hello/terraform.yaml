# kubectl create configmap hello --from-file=manifests/examples/hello/module
apiVersion: terrajob.dev/v1alpha1
kind: Terraform
metadata:
  name: hello
spec:
  sourceRef: {kind: ConfigMap, name: hello}
  approvePlan: auto
  interval: 10m
  vars:
    - {name: greeting, value: Hello}
  writeOutputsToSecret: {name: hello-outputs}
  destroyResourcesOnDeletion: true
