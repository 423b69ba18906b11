{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: terrajob, namespace: {{ .Release.Namespace }}}
spec:
  podSelector:
    matchLabels:
      {{- include "terrajob.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: metrics}, {port: health}]
{{- range append .Values.networkPolicy.jobNamespaces .Values.teardownNamespace | compact | uniq }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: terrajob-jobs, namespace: {{ quote . }}}
spec:
  podSelector:
    matchExpressions: [{key: terrajob.dev/run, operator: Exists}]
  {{- if $.Values.networkPolicy.blockMetadata }}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector: {}
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.169.254/32]}
        - ipBlock: {cidr: "::/0", except: ["fd00:ec2::254/128"]}
  {{- else }}
  policyTypes: [Ingress]
  {{- end }}
{{- end }}
{{- end }}
