apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata: {name: quiet, namespace: envoy-gateway-system}
spec:
  telemetry: {accessLog: {disable: true}}
