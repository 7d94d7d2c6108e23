# The user's own security. A route's SecurityPolicy replaces the Gateway's, and must not take
# Headgate with it.
apiVersion: v1
kind: Service
metadata: {name: authenticator, namespace: shop}
spec: {clusterIP: 10.96.0.3, ports: [{port: 9000, protocol: TCP}]}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: everywhere, namespace: shop}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: public}]
  extAuth:
    grpc: {backendRefs: [{name: authenticator, port: 9000}]}
  jwt:
    providers:
    - name: shop
      issuer: https://id.test
      localJWKS: {type: Inline, inline: '$JWKS'}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: open, namespace: shop}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: orders}]
  cors: {allowOrigins: ["https://shop.test"]}
