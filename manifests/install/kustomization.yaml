# terrajob.yaml is rendered from the chart, with values.yaml, by "make generate". Patch the arguments of the
# Deployment that say CHANGE-ME, and its image. docs/getting-started.md shows how.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - terrajob.yaml
