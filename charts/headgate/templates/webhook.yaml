{{- if .Values.webhook.enabled -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "headgate.metadata" (list . "webhook" "-webhook") | nindent 2 }}
spec:
  selector:
    {{- include "headgate.selectorLabels" (list . "server") | nindent 4 }}
  ports:
  - {name: webhook, port: 443, targetPort: webhook, appProtocol: https}
---
# Headgate fills this Secret and the caBundle below, and renews them.
apiVersion: v1
kind: Secret
metadata:
  {{- include "headgate.metadata" (list . "webhook" "-webhook") | nindent 2 }}
---
{{- $webhooks := (.Files.Get "generated/webhook.yaml" | fromYaml).webhooks }}
{{- $service := dict "name" (print (include "headgate.fullname" .) "-webhook") "namespace" .Release.Namespace }}
{{- range $webhooks }}
{{- $_ := mergeOverwrite .clientConfig.service $service }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "headgate.clusterMetadata" (list . "webhook" "") | nindent 2 }}
webhooks:
{{ toYaml $webhooks }}
{{- end }}
