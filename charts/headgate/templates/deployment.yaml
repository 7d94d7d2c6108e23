{{- include "headgate.validate" . }}
{{- $name := include "headgate.fullname" . }}
{{- $selector := include "headgate.selectorLabels" (list . "server") | fromYaml }}
{{- $bundled := eq .Values.store.type "bundled" }}
{{- $secretFiles := include "headgate.secretFiles" . | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "headgate.metadata" (list . "server" "") | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicaCount }}
  {{- else }}
  {{- /* A field that its last owner gives up is reset, here to 1. So the count stays until the autoscaler has changed it. */}}
  {{- $live := lookup "apps/v1" "Deployment" .Release.Namespace $name }}
  {{- range dig "metadata" "managedFields" list $live }}
  {{- if and (eq .manager "helm") (eq .operation "Apply") (hasKey (dig "fieldsV1" "f:spec" dict .) "f:replicas") }}
  replicas: {{ int $live.spec.replicas }}
  {{- break }}
  {{- end }}
  {{- end }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      {{- include "headgate.podMetadata" (list . "server" .Values) | nindent 6 }}
    spec:
      {{- include "headgate.podSpec" (list . .Values) | nindent 6 }}
      serviceAccountName: {{ quote $name }}
      terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.timeoutSeconds 10 }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
      {{- range . }}
      - {{ mergeOverwrite (deepCopy .) (dict "labelSelector" (.labelSelector | default (dict "matchLabels" $selector))) | toJson }}
      {{- end }}
      {{- end }}
      {{- if $bundled }}
      {{- /* Here and not in Valkey's Pod, which a new Headgate image would then restart. */}}
      initContainers:
      - name: store-password
        {{- include "headgate.container" (list . .Values) | nindent 8 }}
        args: [chart, store-password, {{ quote .Release.Namespace }}, {{ print $name "-valkey" | quote }}, /run/valkey/password]
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: valkey-password, mountPath: /run/valkey}
      {{- end }}
      containers:
      - name: headgate
        {{- include "headgate.container" (list . .Values) | nindent 8 }}
        args:
        - serve
        - --kubernetes
        {{- /* The kubelet would expand $(NAME), and reads $$ as $. */}}
        {{- range $flag, $value := include "headgate.flags" . | fromYaml }}
        {{- if $value }}
        - {{ printf "--%s=%s" $flag $value | replace "$" "$$" | quote }}
        {{- end }}
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
        {{- if ((.Values.resources).limits).memory }}
        - {name: POD_MEMORY_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}}
        {{- end }}
        {{- range .Values.extraEnv }}
        - {{ toJson . }}
        {{- end }}
        ports:
        - {name: grpc, containerPort: 9001}
        - {name: metrics, containerPort: 9002}
        {{- if .Values.webhook.enabled }}
        - {name: webhook, containerPort: 9443}
        {{- end }}
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 2
          timeoutSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
      {{- if or $bundled $secretFiles }}
        volumeMounts:
        {{- if $bundled }}
        - {name: valkey-password, mountPath: /run/valkey, readOnly: true}
        {{- end }}
        {{- if $secretFiles }}
        - {name: secrets, mountPath: /etc/headgate, readOnly: true}
        {{- end }}
      volumes:
      {{- end }}
      {{- if $bundled }}
      - name: valkey-password
        emptyDir: {medium: Memory, sizeLimit: 1Mi}
      {{- end }}
      {{- with $secretFiles }}
      - name: secrets
        projected:
          sources:
          {{- range $flag, $source := . }}
          - secret:
              name: {{ quote $source.name }}
              items: [{key: {{ quote $source.key }}, path: {{ $flag }}}]
          {{- end }}
      {{- end }}
