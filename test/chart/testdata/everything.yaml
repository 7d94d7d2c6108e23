podAnnotations: &annotations
  awkward: &awkward "{{ .Release.Name }}: \"x\" #\n- y"
podLabels: {version: "1.10", app.kubernetes.io/component: mine}
image: {digest: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
imagePullSecrets: [{name: registry}]
store: {prefix: "a: \"b\" #$(POD_NAME)\n"}
valkey:
  persistence: {size: 10Gi, storageClassName: "1"}
  podAnnotations: *annotations
  nodeSelector: {disk: ssd}
trustedProxies: [10.0.0.0/8, "::1"]
jwksHosts: [id.example, "keys.example:8443"]
onUnknownPolicy: allow
maxWaiters: 18000000
log: {level: debug, format: text}
tls: {secretName: server, clientCASecret: {name: clients}, testClientSecretName: envoy}
serviceAccount: {annotations: *annotations}
podDisruptionBudget: {maxUnavailable: 25%}
autoscaling: {enabled: true, maxReplicas: 9}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
networkPolicy:
  enabled: true
  grpcFrom: [{podSelector: {matchLabels: {app: envoy}}}]
  metricsFrom: [{namespaceSelector: {}}]
priorityClassName: system-cluster-critical
nodeSelector: {pool: "1"}
tolerations: [{operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
topologySpreadConstraints:
- {topologyKey: rack, maxSkew: 2, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {tier: edge}}}
extraArgs: [--max-partitions=1000]
extraEnv: [{name: AWKWARD, value: *awkward}]
extraObjects:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: extra, namespace: "123"}, data: *annotations}
