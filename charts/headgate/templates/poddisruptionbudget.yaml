{{- if and .Values.podDisruptionBudget.enabled (gt (include "headgate.minReplicas" . | int) 1) -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "headgate.metadata" (list . "server" "") | nindent 2 }}
spec:
  maxUnavailable: {{ toJson .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "headgate.selectorLabels" (list . "server") | nindent 6 }}
{{- end }}
