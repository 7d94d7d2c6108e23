apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: per-user
spec:
  jwt: {issuer: "https://id.example", audiences: [shop], jwksURI: "https://id.example/keys"}
  limits:
  - name: per-user
    by: [{jwtClaim: sub}]
    ifMissing: Deny # no valid token: 400
    slidingWindow: {limit: 60, window: 1m}
