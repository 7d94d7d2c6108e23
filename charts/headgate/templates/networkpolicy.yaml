{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "headgate.metadata" (list . "server" "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "headgate.selectorLabels" (list . "server") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 9001}]
    from:
    {{- toYaml .Values.networkPolicy.grpcFrom | nindent 4 }}
    - podSelector:
        matchLabels:
          {{- include "headgate.selectorLabels" (list . "test") | nindent 10 }}
  {{- with .Values.networkPolicy.metricsFrom }}
  - ports: [{port: 9002}]
    from:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if .Values.webhook.enabled }}
  - ports: [{port: 9443}]
  {{- end }}
{{- if eq .Values.store.type "bundled" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "headgate.metadata" (list . "valkey" "-valkey") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "headgate.selectorLabels" (list . "valkey") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 6379}]
    from:
    - podSelector:
        matchLabels:
          {{- include "headgate.selectorLabels" (list . "server") | nindent 10 }}
{{- end }}
{{- end }}
