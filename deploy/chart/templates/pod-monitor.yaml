{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "signalbox.labels" . | fromYaml) .Values.podMonitor.labels | toYaml | nindent 4 }}
spec:
  # The alert rules expect the job "signalbox", whatever the release and its namespace are called.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "signalbox.labels" . | nindent 6 }}
      app.kubernetes.io/component: operator
  podMetricsEndpoints:
    - port: metrics
{{- end }}
