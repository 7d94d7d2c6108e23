#
# An Envoy to try Headgate with. It asks the release "headgate" in the namespace "headgate" about
# each request, by the policy default/api, and answers "Hello" to those that pass. It fails closed,
# so that a wrong address shows as 503. config/envoy/envoy.yaml explains each setting.
apiVersion: v1
kind: ConfigMap
metadata:
  name: example-envoy
data:
  envoy.yaml: |
    BOOTSTRAP
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: example-envoy
spec:
  selector:
    matchLabels: {app: example-envoy}
  template:
    metadata:
      labels: {app: example-envoy}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: envoy
        image: envoyproxy/envoy:distroless-v1.40.0
        command: [/usr/local/bin/envoy, --config-path, /etc/envoy/envoy.yaml, --concurrency, "1", --disable-hot-restart]
        ports:
        - {name: http, containerPort: 8080}
        readinessProbe:
          tcpSocket: {port: http}
          periodSeconds: 1
        resources:
          requests: {cpu: 50m, memory: 64Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: config, mountPath: /etc/envoy}
      volumes:
      - name: config
        configMap: {name: example-envoy}
---
apiVersion: v1
kind: Service
metadata:
  name: example-envoy
spec:
  selector: {app: example-envoy}
  ports:
  - {name: http, port: 8080}
