# Headgate's values. docs/helm.md in the clone explains the choices, with examples.

image:
  # Required. No image is published: `make image PUSH=REPOSITORY` builds and pushes one.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  # As `make image` prints it. It wins over the tag, and a new build then always rolls out.
  digest: ""
  pullPolicy: IfNotPresent
# For every Pod of the chart, as [{name: my-registry}].
imagePullSecrets: []

# Ignored while autoscaling is on.
replicaCount: 2

# Where usage is counted.
store:
  # bundled: the chart's own Valkey, set under `valkey`.
  # external: your Valkey or Redis, set under `store.external`.
  # memory: no store. It needs replicaCount 1, and a restart forgets the counts.
  type: bundled
  # How long a call may take before the policy's onStoreFailure decides. By default 100ms.
  timeout: ""
  # Begins every key, so that installations can share a store. By default "hg:".
  prefix: ""
  # Its Secrets are in the release's namespace. They are read at each connect, so they may change.
  external:
    # valkey://[USER@]HOST[:PORT][/DB]. valkeys:// means TLS, and redis:// and rediss:// are the same two.
    url: ""
    passwordSecret: {name: "", key: password}
    # The Sentinels' own password, with a URL that has ?master_set=NAME.
    sentinelPasswordSecret: {name: "", key: password}
    # The authorities of the store's certificate, if it is not a public one.
    caSecret: {name: "", key: ca.crt}
    # A Secret with tls.crt and tls.key, if the store asks for a client certificate.
    clientCertSecretName: ""

# The bundled store: one Valkey, with an append-only file on a volume.
valkey:
  image:
    repository: valkey/valkey
    tag: "9.1.0"
    digest: ""
    pullPolicy: IfNotPresent
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    # In Mi or Gi. Counters may fill half; the rest is for rewriting the append-only file.
    limits: {memory: 512Mi}
  # Kubernetes does not let these change after the install.
  persistence:
    size: 2Gi
    # By default the cluster's default class.
    storageClassName: ""
  podLabels: {}
  podAnnotations: {}
  # The ids are those of the image's valkey user.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 999
    runAsGroup: 999
    fsGroup: 999
    seccompProfile: {type: RuntimeDefault}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Addresses or CIDRs of the proxies whose X-Forwarded-For entries are believed.
# Behind a load balancer, list it here, or all clients count as one.
trustedProxies: []
# The hosts that a policy's jwksURI may name, as host or host:port.
jwksHosts: []
# When a route names a policy that does not exist: deny answers 500, and allow ignores the name.
onUnknownPolicy: deny
# The most requests that wait in queues, over all replicas. Envoy's default circuit breaker
# fails every check beyond 1024 in flight.
maxWaiters: 1000
log:
  # debug, info, warn or error.
  level: info
  # json or text.
  format: json

# A Pod that is told to stop leaves the Services at once.
drain:
  # It then goes on answering for this long. Cluster DNS is often cached for 30 s,
  # Envoy asks it every 5 s, and calls the Pod until it has seen the change.
  delaySeconds: 40
  # Checks in flight then have this long to finish.
  timeoutSeconds: 10

# TLS on the gRPC port. The Secrets are read at each handshake, so they may change.
tls:
  # A Secret with tls.crt and tls.key, which turns TLS on.
  secretName: ""
  # Authorities, which make the port require a client certificate from one of them.
  clientCASecret: {name: "", key: ca.crt}
  # A Secret with ca.crt, tls.crt and tls.key, with which `helm test` calls the port.
  testClientSecretName: ""

webhook:
  # Refuses an invalid policy at kubectl apply. Without it, the policy's status shows the fault.
  enabled: true

crds:
  # Installs and upgrades the RateLimitPolicy CRD with the release.
  enabled: true
  # Keeps it at an uninstall. Deleting the CRD deletes every policy.
  keep: true

rbac:
  # Lets the built-in view role read policies, and edit and admin change them.
  aggregateToDefaultRoles: true
serviceAccount:
  annotations: {}

# Rendered only when there are always at least two replicas.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  # Of resources.requests.cpu.
  targetCPUUtilizationPercentage: 70

# Needs the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  # The labels by which your Prometheus picks ServiceMonitors.
  labels: {}
  interval: 30s

# The alerts of docs/monitoring.md. Needs the Prometheus operator's CRDs.
prometheusRule:
  enabled: false
  # The labels by which your Prometheus picks PrometheusRules.
  labels: {}
  # Picks this release's series, as 'job="limits"'. By default, those that serviceMonitor gives.
  matchers: ""
  # Alerts to leave out, as [HeadgateSlowChecks].
  disabled: []

# A ConfigMap with a Grafana dashboard.
dashboard:
  enabled: false
  # The labels by which Grafana's sidecar picks ConfigMaps.
  labels: {grafana_dashboard: "1"}

# Closes Headgate's ports to all but these peers, and Valkey's to all but Headgate. The webhook's
# port stays open, as the API server's address cannot be known here. Egress is not limited.
networkPolicy:
  enabled: false
  # Required: your Envoys, as NetworkPolicy peers. Any caller can spend any client's limit.
  grpcFrom: []
  # Your Prometheus. By default nobody.
  metricsFrom: []

# There is no CPU limit, as throttling would delay every request. The memory limit
# allows for 2,000,000 counters in memory, which a failed store's replicas may need too.
# The server collects garbage so as to stay within nine tenths of it.
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}

podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# For every container of the chart.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# A constraint with no labelSelector gets one for Headgate's Pods.
topologySpreadConstraints:
- {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, matchLabelKeys: [pod-template-hash]}
- {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, matchLabelKeys: [pod-template-hash]}

# More flags for `headgate serve`, as [--max-partitions=500000]. Those that the chart sets are refused.
extraArgs: []
extraEnv: []
# More objects for the release. They are not run as templates.
extraObjects: []

# Objects are named RELEASE-headgate, or RELEASE if that holds "headgate". These replace
# "headgate", and the whole name.
nameOverride: ""
fullnameOverride: ""
