# What a user of Envoy Gateway has before Headgate. The test adds the Secret.
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: envoy}
spec: {controllerName: gateway.envoyproxy.io/gatewayclass-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: public, namespace: shop}
spec:
  gatewayClassName: envoy
  listeners:
  - {name: database, protocol: TCP, port: 5432}
  - {name: web, protocol: HTTP, port: 8080, hostname: rig.test}
  - {name: partners, protocol: HTTP, port: 8080, hostname: partners.test}
  # No route attaches here, so its patch fails. That must not stop the others.
  - {name: idle, protocol: HTTP, port: 8080, hostname: idle.test, allowedRoutes: {kinds: [{kind: GRPCRoute}]}}
  - {name: internal, protocol: HTTP, port: 8081}
  - {name: secure, protocol: HTTPS, port: 8443, hostname: secure.test, tls: {certificateRefs: [{name: certificate}]}}
  - {name: admin, protocol: HTTPS, port: 8443, hostname: admin.test, tls: {certificateRefs: [{name: certificate}]}}
---
apiVersion: v1
kind: Service
metadata: {name: backend, namespace: shop}
spec: {clusterIP: 10.96.0.2, ports: [{port: 80, protocol: TCP}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: home, namespace: shop}
spec:
  parentRefs: [{name: public}]
  rules:
  - backendRefs: [{name: backend, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: orders, namespace: shop}
spec:
  parentRefs: [{name: public}]
  rules:
  - name: list
    matches: [{path: {value: /orders}}]
    backendRefs: [{name: backend, port: 80}]
  - name: export
    matches: [{path: {value: /export}}]
    backendRefs: [{name: backend, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: stock, namespace: shop}
spec:
  parentRefs: [{name: public, sectionName: web}]
  rules:
  - matches: [{method: {service: shop.Stock, method: Count}}]
    backendRefs: [{name: backend, port: 80}]
