{{- if .Values.dashboard.enabled }}
{{- $metadata := include "headgate.metadata" (list . "server" "-dashboard") | fromYaml -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- mergeOverwrite $metadata (dict "labels" (.Values.dashboard.labels | default dict)) | toYaml | nindent 2 }}
data:
  headgate.json: |
    {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
