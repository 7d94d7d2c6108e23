{{- if eq .Values.store.type "bundled" }}
{{- $name := print (include "headgate.fullname" .) "-valkey" }}
{{- $valkey := .Values.valkey }}
{{- $limit := $valkey.resources.limits.memory }}
{{- $limitKi := mul (regexFind "[0-9]+" $limit) (hasSuffix "Gi" $limit | ternary 1048576 1024) -}}
# Headgate's first Pod puts a password here, and Valkey's Pod waits for it.
apiVersion: v1
kind: Secret
metadata:
  {{- include "headgate.metadata" (list . "valkey" "-valkey") | nindent 2 }}
  annotations:
    {{- include "headgate.keep" . | nindent 4 }}
---
# Not headless: a cluster IP outlives the Pod, so no DNS cache prolongs an outage.
apiVersion: v1
kind: Service
metadata:
  {{- include "headgate.metadata" (list . "valkey" "-valkey") | nindent 2 }}
spec:
  selector:
    {{- include "headgate.selectorLabels" (list . "valkey") | nindent 4 }}
  ports:
  - {name: valkey, port: 6379, targetPort: valkey, appProtocol: tcp}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "headgate.metadata" (list . "valkey" "-valkey") | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ quote $name }}
  # In order, a Pod that never became ready would block the upgrade that mends it.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "headgate.selectorLabels" (list . "valkey") | nindent 6 }}
  template:
    metadata:
      {{- include "headgate.podMetadata" (list . "valkey" $valkey) | nindent 6 }}
    spec:
      {{- include "headgate.podSpec" (list . $valkey) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
      - name: valkey
        {{- include "headgate.container" (list . $valkey) | nindent 8 }}
        command: [valkey-server, /etc/valkey/valkey.conf]
        args: [
          --dir, /data,
          --appendonly, "yes",
          --save, "",
          --maxmemory, {{ div $limitKi 2 }}kb,
          --maxmemory-policy, noeviction,
        ]
        ports:
        - {name: valkey, containerPort: 6379}
        readinessProbe:
          tcpSocket: {port: valkey}
          periodSeconds: 2
        livenessProbe:
          tcpSocket: {port: valkey}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: config, mountPath: /etc/valkey, readOnly: true}
        - {name: data, mountPath: /data}
      volumes:
      - name: config
        secret:
          secretName: {{ quote $name }}
          items: [{key: valkey.conf, path: valkey.conf}]
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      {{- with $valkey.persistence.storageClassName }}
      storageClassName: {{ quote . }}
      {{- end }}
      resources:
        requests:
          storage: {{ quote $valkey.persistence.size }}
{{- end }}
