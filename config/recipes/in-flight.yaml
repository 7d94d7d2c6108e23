apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: in-flight
spec:
  limits:
  - name: from-checkout
    when: {principals: ["spiffe://cluster.local/ns/shop/sa/checkout"]}
    concurrency: {limit: 10}
    queue: {limit: 20, maxWait: 15s}
