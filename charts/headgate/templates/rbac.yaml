{{- $name := include "headgate.fullname" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "headgate.metadata" (list . "server" "") | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- /* The rules come from the controller's source, where objects are named for a release called headgate. */}}
{{- range .Files.Get "generated/roles.yaml" | splitList "\n---\n" }}
{{- $role := fromYaml . }}
{{- $namespaced := eq $role.kind "Role" }}
{{- $metadata := include (ternary "headgate.metadata" "headgate.clusterMetadata" $namespaced) (list $ "server" "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role.kind }}
metadata:
  {{- $metadata | nindent 2 }}
rules:
{{- range $role.rules }}
{{- $forWebhook := or (has "secrets" .resources) (has "validatingwebhookconfigurations" .resources) }}
{{- if or $.Values.webhook.enabled (not $forWebhook) }}
- apiGroups: {{ toJson .apiGroups }}
  resources: {{ toJson .resources }}
  {{- with .resourceNames }}
  resourceNames: {{ toJson . | replace "\"headgate" (print "\"" $name) }}
  {{- end }}
  verbs: {{ toJson .verbs }}
{{- end }}
{{- end }}
{{- if and $namespaced (eq $.Values.store.type "bundled") }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ print $name "-valkey" | quote }}]
  verbs: [get, update]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role.kind }}Binding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role.kind }}, name: {{ quote $name }}}
subjects:
- {kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
