# All that a runner cluster needs, in the namespace where Jobs are to run:
#   kubectl apply --namespace NAMESPACE --filename manifests/runner-cluster
apiVersion: v1
kind: ServiceAccount
metadata:
  name: terrajob-dispatcher
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: terrajob-dispatcher-token
  annotations:
    kubernetes.io/service-account.name: terrajob-dispatcher
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: terrajob-dispatcher
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, create, update, delete]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: terrajob-dispatcher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: terrajob-dispatcher}
subjects:
  - {kind: ServiceAccount, name: terrajob-dispatcher}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: terrajob-jobs
spec:
  podSelector:
    matchExpressions: [{key: terrajob.dev/run, operator: Exists}]
  policyTypes: [Ingress]
