apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: per-ip
spec:
  trustedProxies: [10.0.0.0/8] # the load balancer's subnets
  limits:
  - name: per-ip
    by: [{clientIP: {}}]
    slidingWindow: {limit: 100, window: 1m}
