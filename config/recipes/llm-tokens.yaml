apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: llm-tokens
spec:
  limits:
  - name: tokens
    by: [{header: x-api-key}]
    ifMissing: Deny
    tokenBucket: {limit: 100000, tokensPerPeriod: 100000, period: 1m}
    cost: 1000 # an estimate, held until the answer ends
    finalCostExpression: >-
      int("x-total-tokens" in response.trailers ? response.trailers["x-total-tokens"] : response.headers["x-total-tokens"])
  - name: per-ip # a client can make up keys
    by: [{clientIP: {}}]
    slidingWindow: {limit: 600, window: 1m}
