# Written by `make generate` from config/envoy/envoy.yaml.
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
    static_resources:
      clusters:
      - circuit_breakers:
          thresholds:
          - max_pending_requests: 10000
            max_requests: 10000
            max_retries: 10000
        connect_timeout: 0.5s
        dns_lookup_family: V4_PREFERRED
        load_assignment:
          cluster_name: headgate-checks
          endpoints:
          - lb_endpoints:
            - endpoint:
                address:
                  socket_address:
                    address: headgate-headless.headgate.svc
                    port_value: 9001
        name: headgate-checks
        type: STRICT_DNS
        typed_extension_protocol_options:
          envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
            '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
            explicit_http_config:
              http2_protocol_options:
                connection_keepalive:
                  interval: 15s
                  timeout: 10s
      - connect_timeout: 0.5s
        dns_lookup_family: V4_PREFERRED
        load_assignment:
          cluster_name: headgate-logs
          endpoints:
          - lb_endpoints:
            - endpoint:
                address:
                  socket_address:
                    address: headgate-headless.headgate.svc
                    port_value: 9001
        name: headgate-logs
        type: STRICT_DNS
        typed_extension_protocol_options:
          envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
            '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
            explicit_http_config:
              http2_protocol_options:
                connection_keepalive:
                  interval: 15s
                  timeout: 10s
      listeners:
      - address:
          socket_address:
            address: 0.0.0.0
            port_value: 8080
        filter_chains:
        - filters:
          - name: envoy.filters.network.http_connection_manager
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
              access_log:
              - filter:
                  metadata_filter:
                    match_if_key_not_found: false
                    matcher:
                      filter: envoy.filters.http.ext_authz
                      path:
                      - key: headgate_lease
                      value:
                        present_match: true
                name: headgate
                typed_config:
                  '@type': type.googleapis.com/envoy.extensions.access_loggers.grpc.v3.HttpGrpcAccessLogConfig
                  common_config:
                    buffer_size_bytes: 0
                    grpc_service:
                      envoy_grpc:
                        cluster_name: headgate-logs
                    log_name: headgate
                    transport_api_version: V3
              access_log_options:
                access_log_flush_interval: 20s
              http_filters:
              - name: headgate
                typed_config:
                  '@type': type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                  failure_mode_allow: false
                  grpc_service:
                    envoy_grpc:
                      cluster_name: headgate-checks
                      skip_envoy_headers: true
                    retry_policy:
                      host_selection_retry_max_attempts: 5
                      num_retries: 2
                      retry_back_off:
                        base_interval: 0.005s
                        max_interval: 3600s
                      retry_host_predicate:
                      - name: previous_hosts
                        typed_config:
                          '@type': type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
                      retry_on: connect-failure,refused-stream
                    timeout: 20s
                  metadata_context_namespaces:
                  - envoy.filters.http.ext_authz
                  - envoy.filters.http.jwt_authn
                  status_on_error:
                    code: ServiceUnavailable
                  transport_api_version: V3
              - name: envoy.filters.http.router
                typed_config:
                  '@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
              route_config:
                virtual_hosts:
                - domains:
                  - '*'
                  name: all
                  routes:
                  - direct_response:
                      body:
                        inline_string: |
                          Hello
                      status: 200
                    match:
                      prefix: /
                    typed_per_filter_config:
                      headgate:
                        '@type': type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                        check_settings:
                          context_extensions:
                            policy: default/api
              stat_prefix: http
              use_remote_address: true
        name: http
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
