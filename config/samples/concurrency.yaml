# Protects a slow backend: 20 reports at a time, of which no client has more than two.
# The rest wait their turn. Needs the access log that config/envoy/envoy.yaml sets up.
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: reports
spec:
  limits:
  - name: backend
    concurrency: {limit: 20}
    queue: {limit: 100, maxWait: 10s}
  - name: per-ip
    by: [{clientIP: {}}]
    concurrency: {limit: 2}
    queue: {limit: 5}
