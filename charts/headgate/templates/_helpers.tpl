{{- define "headgate.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* With "-valkey", 45 characters make the 52 that a StatefulSet's name may have. */}}
{{- define "headgate.fullname" -}}
{{- $name := include "headgate.name" . }}
{{- $default := contains $name .Release.Name | ternary .Release.Name (print .Release.Name "-" $name) }}
{{- .Values.fullnameOverride | default $default | replace "." "-" | trunc 45 | trimSuffix "-" }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "headgate.selectorLabels" -}}
{{- $root := first . -}}
app.kubernetes.io/name: {{ include "headgate.name" $root | quote }}
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "headgate.labels" -}}
{{- $root := first . -}}
{{ include "headgate.selectorLabels" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service | quote }}
helm.sh/chart: {{ print $root.Chart.Name "-" $root.Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* The name and labels of a cluster-wide object. Takes (list $ COMPONENT SUFFIX). */}}
{{- define "headgate.clusterMetadata" -}}
name: {{ print (include "headgate.fullname" (first .)) (last .) | quote }}
labels:
  {{- include "headgate.labels" (initial .) | nindent 2 }}
{{- end }}

{{/* The same for an object in the release's namespace. */}}
{{- define "headgate.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "headgate.clusterMetadata" . }}
{{- end }}

{{/* A Pod's labels hold no version, so a new chart alone restarts nothing. Takes (list $ COMPONENT VALUES). */}}
{{- define "headgate.podMetadata" -}}
{{- $selector := include "headgate.selectorLabels" (initial .) | fromYaml -}}
labels:
  {{- merge $selector ((last .).podLabels | default dict) | toYaml | nindent 2 }}
{{- with (last .).podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* What every Pod's spec has. Takes (list $ VALUES). */}}
{{- define "headgate.podSpec" -}}
{{- $values := last . -}}
enableServiceLinks: false
{{- range $field, $value := dict
  "imagePullSecrets" (first .).Values.imagePullSecrets
  "securityContext" $values.podSecurityContext
  "priorityClassName" $values.priorityClassName
  "nodeSelector" $values.nodeSelector
  "tolerations" $values.tolerations
  "affinity" $values.affinity }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container has. Takes (list $ VALUES). */}}
{{- define "headgate.container" -}}
{{- $root := first . }}
{{- $image := (last .).image }}
{{- $tag := $image.tag | default $root.Chart.AppVersion -}}
image: {{ print $image.repository (empty $image.digest | ternary (print ":" $tag) (print "@" $image.digest)) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
securityContext:
  {{- toYaml $root.Values.securityContext | nindent 2 }}
resources:
  {{- toYaml (last .).resources | nindent 2 }}
{{- end }}

{{- define "headgate.minReplicas" -}}
{{ .Values.autoscaling.enabled | ternary .Values.autoscaling.minReplicas .Values.replicaCount | int }}
{{- end }}

{{- define "headgate.maxReplicas" -}}
{{ .Values.autoscaling.enabled | ternary .Values.autoscaling.maxReplicas .Values.replicaCount | int }}
{{- end }}

{{/* The name that resolves to every ready replica. */}}
{{- define "headgate.headlessHost" -}}
{{ include "headgate.fullname" . }}-headless.{{ .Release.Namespace }}.svc
{{- end }}

{{/* The annotations of an object that outlives the release. */}}
{{- define "headgate.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Delete=false,Prune=false
{{- end }}
