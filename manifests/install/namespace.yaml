apiVersion: v1
kind: Namespace
metadata:
  name: terrajob-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled # It holds the keyring.
