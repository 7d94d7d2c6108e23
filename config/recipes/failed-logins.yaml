apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: failed-logins
spec:
  response: {rateLimitHeaders: false} # a guesser need not know how many tries are left
  limits:
  - name: failures
    when: {methods: [POST], paths: [/login]}
    by: [{clientIP: {}}]
    fixedWindow: {limit: 5, window: 15m}
    finalCostExpression: "response.code in [401, 403] ? 1 : 0"
