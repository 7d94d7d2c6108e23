apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: shadow
spec:
  limits:
  - name: current
    by: [{clientIP: {}}]
    slidingWindow: {limit: 300, window: 1m}
  - name: tighter
    mode: Shadow # delete this line to enforce it
    by: [{clientIP: {}}]
    slidingWindow: {limit: 60, window: 1m}
