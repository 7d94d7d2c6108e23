# Prometheus loads this file as it is. The chart replaces the job matcher with one for its release.
# docs/monitoring.md says what to do about each alert.
groups:
- name: headgate
  rules:
  - alert: HeadgateDown
    # absent(up == 1) would have no labels, and Alertmanager routes by them.
    expr: max by (namespace, job) (up{job="headgate"}) == 0 or absent(up{job="headgate"})
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No replica answers scrapes. Envoy is passing traffic unlimited, or refusing all of it.

  - alert: HeadgateStoreDown
    expr: count by (namespace, job) (headgate_store_up{job="headgate"} == 0)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: '{{ $value }} of the replicas cannot use the shared store, so onStoreFailure decides.'

  - alert: HeadgateUnknownPolicy
    expr: sum by (namespace, job) (rate(headgate_unknown_policies_total{job="headgate"}[2m])) > 0
    for: 3m
    labels: {severity: critical}
    annotations:
      summary: A route names an unknown policy, or one that reads a header that Envoy does not send. Its requests get 500, or pass unlimited.

  - alert: HeadgateOverloaded
    expr: sum by (namespace, job) (rate(headgate_checks_total{job="headgate",verdict="overloaded"}[2m])) > 0
    for: 3m
    labels: {severity: critical}
    annotations:
      summary: A replica has too many or too large checks in flight, and refuses more with 503.

  - alert: HeadgateInvalidPolicy
    expr: max by (namespace, job) (headgate_invalid_policies{job="headgate"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The latest version of {{ $value }} of the policies is not valid, and not in force.

  - alert: HeadgateUntrustedProxy
    expr: max by (namespace, job, policy) (headgate_untrusted_proxy{job="headgate"}) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.policy }} counts the address of a proxy in place of its clients.'

  - alert: HeadgateSlowChecks
    expr: |
      histogram_quantile(0.99, sum by (namespace, job, le) (rate(headgate_check_duration_seconds_bucket{job="headgate"}[5m]))) > 0.025
      and sum by (namespace, job) (increase(headgate_check_duration_seconds_count{job="headgate"}[5m])) >= 100
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: More than one check in a hundred takes over 25 ms, apart from any time in a queue.

  - alert: HeadgateLeasesNotReturned
    expr: |
      sum by (namespace, job) (increase(headgate_leases_released_total{job="headgate"}[15m]))
      < 0.5 * (sum by (namespace, job) (increase(headgate_leases_granted_total{job="headgate"}[15m])) >= 20)
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Most concurrency leases do not come back, so their permits stay taken until they expire.

  - alert: HeadgateExpressionErrors
    expr: sum by (namespace, job, policy, limit) (rate(headgate_expression_errors_total{job="headgate"}[5m])) > 0.1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A CEL expression in {{ $labels.policy }} keeps failing.

  - alert: HeadgatePartitionsDropped
    expr: sum by (namespace, job) (rate(headgate_partitions_dropped_total{job="headgate"}[5m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Memory is at --max-partitions, and counters that are in use are being dropped.

  - alert: HeadgateKeysUnavailable
    expr: sum by (namespace, job) (rate(headgate_jwks_errors_total{job="headgate"}[10m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The keys of a token issuer cannot be fetched.
