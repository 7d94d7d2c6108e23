# A rate for each API key, where a write costs more than a read.
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: api-keys
spec:
  limits:
  - name: per-key
    by: [{header: x-api-key}]
    ifMissing: Deny
    costExpression: 'request.method == "GET" ? 1 : 5'
    slidingWindow: {limit: 600, window: 1m}
    overrides:
    - name: office
      when: {clientIPs: [192.0.2.0/24]}
      slidingWindow: {limit: 6000, window: 1m}
  # A client can make up keys, and each new one starts with a full allowance. This stops it.
  - name: per-ip
    by: [{clientIP: {}}]
    slidingWindow: {limit: 10000, window: 1m}
