{{/*
The files that the server reads from the user's Secrets, by the flag that names each. Each is
mounted under its flag's name.
*/}}
{{- define "headgate.secretFiles" -}}
{{- $store := .Values.store.external }}
{{- $tls := .Values.tls }}
{{- range $flag, $source := dict
  "store-password-file" $store.passwordSecret
  "store-sentinel-password-file" $store.sentinelPasswordSecret
  "store-ca-file" $store.caSecret
  "store-cert-file" (dict "name" $store.clientCertSecretName "key" "tls.crt")
  "store-key-file" (dict "name" $store.clientCertSecretName "key" "tls.key")
  "tls-cert-file" (dict "name" $tls.secretName "key" "tls.crt")
  "tls-key-file" (dict "name" $tls.secretName "key" "tls.key")
  "tls-client-ca-file" $tls.clientCASecret }}
{{- if $source.name }}
{{ $flag }}: {{ toJson $source }}
{{- end }}
{{- end }}
{{- end }}

{{/* The flags of `headgate serve` that the chart sets, as a map. An empty one is left out. */}}
{{- define "headgate.flags" -}}
{{- $name := include "headgate.fullname" . }}
{{- $store := .Values.store -}}
instance: {{ quote $name }}
listen: ":9001"
metrics-listen: ":9002"
admin-listen: "127.0.0.1:9003"
webhook-listen: {{ ternary ":9443" "" .Values.webhook.enabled | quote }}
{{- if .Values.webhook.enabled }}
webhook-service: {{ print $name "-webhook" | quote }}
webhook-secret: {{ print $name "-webhook" | quote }}
webhook-configuration: {{ quote $name }}
{{- end }}
{{- if eq $store.type "bundled" }}
store: {{ printf "valkey://%s-valkey.%s.svc:6379" $name .Release.Namespace | quote }}
store-password-file: /run/valkey/password
{{- else }}
store: {{ $store.external.url | default "memory" | quote }}
{{- end }}
store-timeout: {{ quote $store.timeout }}
store-prefix: {{ quote $store.prefix }}
{{- range $flag, $_ := include "headgate.secretFiles" . | fromYaml }}
{{ $flag }}: /etc/headgate/{{ $flag }}
{{- end }}
trusted-proxies: {{ join "," .Values.trustedProxies | quote }}
jwks-hosts: {{ join "," .Values.jwksHosts | quote }}
on-unknown-policy: {{ quote .Values.onUnknownPolicy }}
{{- /* maxSurge does not count the Pods that are draining, so a rollout can double the replicas that hold waiters. */}}
max-waiters: {{ div .Values.maxWaiters (include "headgate.maxReplicas" . | mul 2) | max 1 | quote }}
drain-delay: {{ int .Values.drain.delaySeconds }}s
drain-timeout: {{ int .Values.drain.timeoutSeconds }}s
log-level: {{ quote .Values.log.level }}
log-format: {{ quote .Values.log.format }}
{{- end }}
