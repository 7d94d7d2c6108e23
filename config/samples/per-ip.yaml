# Each client address may send a burst of five requests, and then one every three seconds.
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: api
spec:
  limits:
  - name: per-ip
    by: [{clientIP: {}}]
    tokenBucket: {limit: 5, tokensPerPeriod: 1, period: 3s}
