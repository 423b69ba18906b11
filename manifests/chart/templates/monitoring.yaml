{{- $labels := merge (deepCopy .Values.monitoring.labels) (include "terrajob.labels" . | fromYaml) }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: terrajob, namespace: {{ .Release.Namespace }}, labels: {{ toJson $labels }}}
spec:
  selector:
    matchLabels:
      {{- include "terrajob.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: metrics, honorLabels: true} # Keeps an object's namespace label.
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: terrajob, namespace: {{ .Release.Namespace }}, labels: {{ toJson $labels }}}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: terrajob-dashboard, namespace: {{ .Release.Namespace }}, labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}}
data:
  terrajob.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
