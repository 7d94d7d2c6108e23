{{/* Refuses what the schema cannot, or cannot explain. */}}
{{- define "headgate.validate" -}}
{{- if not .Values.image.repository }}
  {{- fail "set image.repository. No image is published: `make image PUSH=REPOSITORY` builds one and pushes it to your registry" }}
{{- end }}
{{- if not (regexMatch "^[a-z]" (include "headgate.fullname" .)) }}
  {{- fail "a Service's name must begin with a letter, and this release's does not. Set fullnameOverride" }}
{{- end }}
{{- if and (eq .Values.store.type "bundled") (not (or .Values.valkey.image.tag .Values.valkey.image.digest)) }}
  {{- fail "set valkey.image.tag or valkey.image.digest" }}
{{- end }}
{{- include "headgate.validateStore" . }}
{{- include "headgate.validateAutoscaling" . }}
{{- if and (or .Values.tls.clientCASecret.name .Values.tls.testClientSecretName) (not .Values.tls.secretName) }}
  {{- fail "tls.clientCASecret and tls.testClientSecretName need tls.secretName, the server's own certificate" }}
{{- end }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.grpcFrom) }}
  {{- fail "networkPolicy.enabled needs networkPolicy.grpcFrom, or no Envoy could reach Headgate" }}
{{- end }}
{{- $flags := include "headgate.flags" . | fromYaml }}
{{- range .Values.extraArgs }}
  {{- $flag := splitList "=" . | first }}
  {{- if and (hasPrefix "--" $flag) (or (hasKey $flags (trimPrefix "--" $flag)) (eq $flag "--root-namespace")) }}
    {{- fail (printf "extraArgs may not hold %s, which the chart sets from its values" $flag) }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "headgate.validateStore" -}}
{{- $store := .Values.store }}
{{- $external := $store.external }}
{{- $certificates := or $external.caSecret.name $external.clientCertSecretName }}
{{- if eq $store.type "external" }}
  {{- if not (regexMatch "^(valkey|redis)s?://." $external.url) }}
    {{- fail "store.type=external needs store.external.url, which begins with valkey://, valkeys://, redis:// or rediss://" }}
  {{- else if regexMatch "://.*:.*@|(?i)[?&][^=&]*pass" $external.url }}
    {{- fail "store.external.url holds a password, which anyone who can read Pods would see. Put it in store.external.passwordSecret" }}
  {{- else if and $certificates (not (regexMatch "^(valkey|redis)s:" $external.url)) }}
    {{- fail "store.external has certificates, so its url must begin with valkeys:// or rediss://" }}
  {{- end }}
{{- else if or $external.url $external.passwordSecret.name $external.sentinelPasswordSecret.name $certificates }}
  {{- fail (printf "store.external is set, but store.type is %s. Set store.type=external" $store.type) }}
{{- end }}
{{- if eq $store.type "memory" }}
  {{- if gt (include "headgate.maxReplicas" . | int) 1 }}
    {{- fail "with store.type=memory each replica would grant the full limit. Set replicaCount=1 and leave autoscaling off, or use a shared store" }}
  {{- else if or $store.timeout $store.prefix }}
    {{- fail "store.timeout and store.prefix need a shared store, but store.type is memory" }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "headgate.validateAutoscaling" -}}
{{- if .Values.autoscaling.enabled }}
  {{- if gt (int .Values.autoscaling.minReplicas) (int .Values.autoscaling.maxReplicas) }}
    {{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" }}
  {{- else if not ((.Values.resources).requests).cpu }}
    {{- fail "autoscaling needs resources.requests.cpu, which its target is a share of" }}
  {{- end }}
{{- end }}
{{- end }}
