apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: web
  namespace: default
  labels: {team: shop}
spec:
  virtualhost:
    fqdn: shop.test
    tls: {secretName: certificate}
  routes:
  - conditions: [{prefix: /}]
    services: [{name: backend, port: 80}]
