# Slows password guessing, and tells the user so in plain words.
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: login
spec:
  response:
    headers: {content-type: text/plain}
    body: Too many attempts. Please try again in a few minutes.
    rateLimitHeaders: false # a guesser need not know how many tries are left
  limits:
  - name: attempts
    when: {methods: [POST], paths: [/login]}
    by: [{clientIP: {}}]
    fixedWindow: {limit: 10, window: 5m}
