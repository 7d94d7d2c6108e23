apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: api, namespace: default}
spec:
  limits:
  - name: scarce
    when: {paths: [/scarce]}
    fixedWindow: {limit: 20, window: 1h}
  - name: plenty
    when: {paths: [/plenty]}
    # The image has no files of time zones.
    quota: {limit: 1000000000, per: Day, timeZone: Asia/Kathmandu}
