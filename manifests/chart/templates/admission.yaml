apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terrajob-requests
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [terrajob.dev], apiVersions: [v1alpha1], resources: [terraformrequests], operations: [CREATE]}
  validations:
    - expression: object.spec.user == request.userInfo.username
      messageExpression: '"spec.user must be the caller, " + request.userInfo.username'
      reason: Forbidden
    - expression: >-
        authorizer.group('terrajob.dev').resource('terraforms').subresource(object.spec.action)
        .namespace(request.namespace).name(object.spec.terraform).check('create').allowed()
      messageExpression: '"the caller needs the right to create terraforms/" + object.spec.action + " for " + object.spec.terraform'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terrajob-runner-clusters
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [terrajob.dev], apiVersions: [v1alpha1], resources: [runnerclusters], operations: [CREATE, UPDATE]}
  validations:
    - expression: >-
        (oldObject != null && oldObject.spec == object.spec) ||
        authorizer.group('terrajob.dev').resource('trustzones').name(object.spec.zone).check('use').allowed()
      messageExpression: '"the caller needs the verb use on the TrustZone " + object.spec.zone'
      reason: Forbidden
{{- range list "terrajob-requests" "terrajob-runner-clusters" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}
