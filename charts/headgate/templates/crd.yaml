{{- /* A template, as Helm never upgrades what is in crds/. */}}
{{- if .Values.crds.enabled }}
{{- $crd := .Files.Get "generated/crd.yaml" | fromYaml }}
{{- $metadata := dict "labels" (include "headgate.labels" (list . "api") | fromYaml) }}
{{- if .Values.crds.keep }}
{{- $_ := set $metadata "annotations" (include "headgate.keep" . | fromYaml) }}
{{- end }}
{{- merge $crd (dict "metadata" $metadata) | toYaml }}
{{- end }}
