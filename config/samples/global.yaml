# A ceiling for every route, which no route has to name, and a stricter one on trial.
# A global policy must be in the root namespace.
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: ceiling
spec:
  global: true
  exempt:
  - paths: [/healthz]
  limits:
  - name: per-ip
    by: [{clientIP: {}}]
    slidingWindow: {limit: 1000, window: 1m}
  # Refuses nothing. The metric headgate_decisions_total shows what it would have refused.
  - name: stricter
    mode: Shadow
    by: [{clientIP: {}}]
    slidingWindow: {limit: 300, window: 1m}
