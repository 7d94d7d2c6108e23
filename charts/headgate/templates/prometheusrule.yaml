{{- if .Values.prometheusRule.enabled }}
{{- $metadata := include "headgate.metadata" (list . "server" "") | fromYaml }}
{{- /* The Prometheus operator names a ServiceMonitor's job after its Service. */}}
{{- $matchers := .Values.prometheusRule.matchers | default (printf "namespace=%q,job=%q" .Release.Namespace $metadata.name) }}
{{- $spec := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- range $group := $spec.groups }}
{{- $rules := list }}
{{- range $group.rules }}
{{- if not (has .alert $.Values.prometheusRule.disabled) }}
{{- $rules = append $rules (set . "expr" (replace `job="headgate"` $matchers .expr)) }}
{{- end }}
{{- end }}
{{- $_ := set $group "rules" $rules }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- mergeOverwrite $metadata (dict "labels" (.Values.prometheusRule.labels | default dict)) | toYaml | nindent 2 }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
