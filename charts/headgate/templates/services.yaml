# For a gateway that finds the Pods behind a Service by itself, and for Prometheus.
apiVersion: v1
kind: Service
metadata:
  {{- include "headgate.metadata" (list . "server" "") | nindent 2 }}
spec:
  selector:
    {{- include "headgate.selectorLabels" (list . "server") | nindent 4 }}
  ports:
  - {name: grpc, port: 9001, targetPort: grpc, appProtocol: {{ empty .Values.tls.secretName | ternary "grpc" "tls" }}}
  - {name: metrics, port: 9002, targetPort: metrics, appProtocol: http}
---
# For an Envoy that finds them by DNS. Through a cluster IP, all of a connection's checks would go to one Pod.
apiVersion: v1
kind: Service
metadata:
  {{- include "headgate.metadata" (list . "server" "-headless") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "headgate.selectorLabels" (list . "server") | nindent 4 }}
  ports:
  - {name: grpc, port: 9001, targetPort: grpc, appProtocol: {{ empty .Values.tls.secretName | ternary "grpc" "tls" }}}
