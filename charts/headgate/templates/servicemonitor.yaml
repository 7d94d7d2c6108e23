{{- if .Values.serviceMonitor.enabled }}
{{- $metadata := include "headgate.metadata" (list . "server" "") | fromYaml -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- mergeOverwrite $metadata (dict "labels" (.Values.serviceMonitor.labels | default dict)) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "headgate.selectorLabels" (list . "server") | nindent 6 }}
  endpoints:
  - {port: metrics, interval: {{ quote .Values.serviceMonitor.interval }}}
{{- end }}
