{{- $name := print (include "headgate.fullname" .) "-test" }}
{{- $metadata := include "headgate.metadata" (list . "test" "-test") }}
{{- $rightsHook := dict "helm.sh/hook" "test" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $clientSecret := .Values.tls.testClientSecretName -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
  annotations: {{ toJson $rightsHook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
  annotations: {{ toJson $rightsHook }}
rules:
- apiGroups: [headgate.dev]
  resources: [ratelimitpolicies]
  resourceNames: [{{ quote $name }}]
  verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
  annotations: {{ toJson $rightsHook }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects:
- {kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: v1
kind: Pod
metadata:
  {{- $metadata | nindent 2 }}
  annotations:
    helm.sh/hook: test
    # The Pod stays, for `helm test --logs`.
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "headgate.podSpec" (list . (omit .Values "affinity")) | nindent 2 }}
  serviceAccountName: {{ quote $name }}
  restartPolicy: Never
  containers:
  - name: test
    {{- include "headgate.container" (list . .Values) | nindent 4 }}
    args:
    - chart
    - test
    - {{ quote .Release.Namespace }}
    - {{ quote $name }}
    - --webhook={{ .Values.webhook.enabled }}
    {{- if or $clientSecret (not .Values.tls.secretName) }}
    - --service={{ include "headgate.headlessHost" . }}:9001
    {{- end }}
  {{- with $clientSecret }}
    - --tls-server-name={{ include "headgate.headlessHost" $ }}
    - --tls-dir=/etc/headgate
    volumeMounts:
    - {name: client, mountPath: /etc/headgate, readOnly: true}
  volumes:
  - name: client
    secret: {secretName: {{ quote . }}}
  {{- end }}
