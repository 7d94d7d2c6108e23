apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: plans
spec:
  jwt: {issuer: "https://id.example", audiences: [shop], jwksURI: "https://id.example/keys"}
  limits:
  - name: monthly
    by: [{jwtClaim: sub}]
    quota: {limit: 10000} # the basic plan; a quota is per Month unless it says otherwise
    overrides:
    - name: anonymous
      when: {cel: "!has(jwt.plan)"}
      by: [{clientIP: {}}]
      quota: {limit: 50}
    - name: pro
      when: {claims: {plan: [pro]}}
      quota: {limit: 100000}
    - name: business
      when: {claims: {plan: [business]}}
      quota: {limit: 1000000}
