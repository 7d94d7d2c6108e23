# For `promtool test rules`. A check with no exp_alerts expects silence.
rule_files: [../../../charts/headgate/monitoring/alerts.yaml]
tests:
- name: one replica is enough
  interval: 1m
  input_series:
  - series: 'up{job="headgate",pod="a"}'
    values: 1x4 0x20
  - series: 'up{job="headgate",pod="b"}'
    values: 1x9 0x15
  - series: 'up{job="other"}'
    values: 1x25
  alert_rule_test:
  - {alertname: HeadgateDown, eval_time: 9m}
  - {alertname: HeadgateDown, eval_time: 11m}
  - alertname: HeadgateDown
    eval_time: 13m
    exp_alerts:
    - &down
      exp_labels: {severity: critical, job: headgate}
      exp_annotations:
        summary: No replica answers scrapes. Envoy is passing traffic unlimited, or refusing all of it.

- name: the alert goes on when the Pods are gone
  interval: 1m
  input_series:
  - series: 'up{job="headgate",pod="a"}'
    values: 1x4 0x4 stale
  alert_rule_test:
  - {alertname: HeadgateDown, eval_time: 11m, exp_alerts: [*down]}

- name: a failover is no outage
  interval: 1m
  input_series:
  - series: 'headgate_store_up{job="headgate",pod="a"}'
    values: 1 0 1x7 0x9
  - series: 'headgate_store_up{job="headgate",pod="b"}'
    values: 1x20
  alert_rule_test:
  - {alertname: HeadgateStoreDown, eval_time: 1m}
  - {alertname: HeadgateStoreDown, eval_time: 4m}
  - alertname: HeadgateStoreDown
    eval_time: 13m
    exp_alerts:
    - exp_labels: {job: headgate, severity: critical}
      exp_annotations:
        summary: 1 of the replicas cannot use the shared store, so onStoreFailure decides.

- name: a route may arrive just before its policy
  interval: 1m
  input_series:
  - series: 'headgate_unknown_policies_total{job="headgate",pod="a"}'
    values: 0 0 9x8 9+1x10
  alert_rule_test:
  - {alertname: HeadgateUnknownPolicy, eval_time: 4m}
  - {alertname: HeadgateUnknownPolicy, eval_time: 6m}
  - alertname: HeadgateUnknownPolicy
    eval_time: 17m
    exp_alerts:
    - exp_labels: {job: headgate, severity: critical}
      exp_annotations:
        summary: A route names an unknown policy, or one that reads a header that Envoy does not send. Its requests get 500, or pass unlimited.

- name: an overload passes, and another lasts
  interval: 1m
  input_series:
  - series: 'headgate_checks_total{job="headgate",pod="a",verdict="overloaded"}'
    values: 0 0 9x8 9+1x10
  - series: 'headgate_checks_total{job="headgate",pod="a",verdict="denied"}'
    values: 0+1x20
  alert_rule_test:
  - {alertname: HeadgateOverloaded, eval_time: 6m}
  - alertname: HeadgateOverloaded
    eval_time: 17m
    exp_alerts:
    - exp_labels: {job: headgate, severity: critical}
      exp_annotations:
        summary: A replica has too many or too large checks in flight, and refuses more with 503.

- name: replicas see the same invalid policies
  interval: 1m
  input_series:
  - series: 'headgate_invalid_policies{job="headgate",pod="a"}'
    values: 0 2x20
  - series: 'headgate_invalid_policies{job="headgate",pod="b"}'
    values: 0 2x20
  alert_rule_test:
  - {alertname: HeadgateInvalidPolicy, eval_time: 10m}
  - alertname: HeadgateInvalidPolicy
    eval_time: 17m
    exp_alerts:
    - exp_labels: {job: headgate, severity: warning}
      exp_annotations:
        summary: The latest version of 2 of the policies is not valid, and not in force.

- name: a proxy stays, and a forger does not
  interval: 1m
  input_series:
  - series: 'headgate_untrusted_proxy{job="headgate",policy="shop/api"}'
    values: 1x20
  - series: 'headgate_untrusted_proxy{job="headgate",policy="shop/forged"}'
    values: 1x4 0x15
  alert_rule_test:
  - {alertname: HeadgateUntrustedProxy, eval_time: 10m}
  - alertname: HeadgateUntrustedProxy
    eval_time: 16m
    exp_alerts:
    - exp_labels: {job: headgate, severity: warning, policy: shop/api}
      exp_annotations:
        summary: shop/api counts the address of a proxy in place of its clients.

- name: too few samples, then fast checks, then slow ones
  interval: 1m
  input_series:
  - series: 'headgate_check_duration_seconds_bucket{job="headgate",le="0.025"}'
    values: 0+1x20 20+100x20 2020+90x20
  - series: 'headgate_check_duration_seconds_bucket{job="headgate",le="0.1"}'
    values: 0+2x20 40+100x41
  - series: 'headgate_check_duration_seconds_bucket{job="headgate",le="+Inf"}'
    values: 0+2x20 40+100x41
  - series: 'headgate_check_duration_seconds_count{job="headgate",pod="a"}'
    values: 0+2x20 40+100x41
  alert_rule_test:
  - {alertname: HeadgateSlowChecks, eval_time: 20m}
  - {alertname: HeadgateSlowChecks, eval_time: 40m}
  - alertname: HeadgateSlowChecks
    eval_time: 60m
    exp_alerts:
    - exp_labels: {job: headgate, severity: warning}
      exp_annotations:
        summary: More than one check in a hundred takes over 25 ms, apart from any time in a queue.

- name: another replica releases the leases, until the access log stops
  interval: 1m
  input_series:
  - series: 'headgate_leases_granted_total{job="headgate",pod="a"}'
    values: 0+10x80
  - series: 'headgate_leases_released_total{job="headgate",pod="a"}'
    values: 0x80
  - series: 'headgate_leases_granted_total{job="headgate",pod="b"}'
    values: 0x80
  - series: 'headgate_leases_released_total{job="headgate",pod="b"}'
    values: 0+10x40 400x39
  alert_rule_test:
  - {alertname: HeadgateLeasesNotReturned, eval_time: 40m}
  - alertname: HeadgateLeasesNotReturned
    eval_time: 70m
    exp_alerts:
    - exp_labels: {job: headgate, severity: warning}
      exp_annotations:
        summary: Most concurrency leases do not come back, so their permits stay taken until they expire.

- name: an odd request may fail an expression
  interval: 1m
  input_series:
  - series: 'headgate_expression_errors_total{job="headgate",policy="shop/api",limit="often"}'
    values: 0+60x20
  - series: 'headgate_expression_errors_total{job="headgate",policy="shop/api",limit="seldom"}'
    values: 0+1x20
  alert_rule_test:
  - {alertname: HeadgateExpressionErrors, eval_time: 10m}
  - alertname: HeadgateExpressionErrors
    eval_time: 20m
    exp_alerts:
    - exp_labels: {job: headgate, severity: warning, policy: shop/api, limit: often}
      exp_annotations:
        summary: A CEL expression in shop/api keeps failing.

- name: a burst of keys, then a lasting shortage
  interval: 1m
  input_series:
  - series: 'headgate_partitions_dropped_total{job="headgate",pod="a"}'
    values: 0 500x19 500+5x20
  alert_rule_test:
  - {alertname: HeadgatePartitionsDropped, eval_time: 17m}
  - alertname: HeadgatePartitionsDropped
    eval_time: 40m
    exp_alerts:
    - exp_labels: {job: headgate, severity: warning}
      exp_annotations:
        summary: Memory is at --max-partitions, and counters that are in use are being dropped.

- name: one failed fetch, then an issuer that is down
  interval: 1m
  input_series:
  - series: 'headgate_jwks_errors_total{job="headgate",pod="a"}'
    values: 0 1x19 1+1x20
  alert_rule_test:
  - {alertname: HeadgateKeysUnavailable, eval_time: 17m}
  - alertname: HeadgateKeysUnavailable
    eval_time: 40m
    exp_alerts:
    - exp_labels: {job: headgate, severity: warning}
      exp_annotations:
        summary: The keys of a token issuer cannot be fetched.
