apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: from-ratelimit
spec:
  limits:
  - name: remote-address
    by: [{clientIP: {ipv6Prefix: 128}}]
    quota: {limit: 100, per: Hour}
    overrides:
    - name: blocked
      when: {clientIPs: [203.0.113.5]}
      quota: {limit: 0, per: Hour}
  - name: api-key
    by: [{header: x-api-key}]
    ifMissing: Skip
    quota: {limit: 20, per: Day}
