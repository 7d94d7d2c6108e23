# Written by `headgate wire envoy`: a complete Envoy that asks Headgate about every request.
#
#   envoy -c THIS_FILE
#
# For an Envoy that you already have, carry over the parts named headgate.
static_resources:
  listeners:
  - name: http
    address: {socket_address: {address: "127.0.0.1", port_value: 8080}}
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: http
          # Behind a load balancer, also give its addresses to `headgate serve --trusted-proxies`.
          # Otherwise all clients count as one.
          use_remote_address: true

          route_config:
            virtual_hosts:
            - name: all
              domains: ["*"]
              routes:
              - match: {prefix: /}
                route: {cluster: backend}
                typed_per_filter_config:
                  # `policy` lists the route's policies, as namespace/name, separated by commas.
                  # Global policies apply without being named.
                  headgate:
                    "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                    check_settings:
                      context_extensions:
                        policy: "default/api"

          http_filters:
          # Authentication goes before this filter, so that limits see verified callers.
          - name: headgate
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
              transport_api_version: V3
              grpc_service:
                # Without x-envoy-internal and x-forwarded-for on the call itself, a check costs Headgate less.
                envoy_grpc: {cluster_name: headgate-checks, skip_envoy_headers: true}
                # A queued request waits inside its check, for at most nine tenths of this.
                # The default, 200 ms, leaves no room for a queue.
                timeout: 20s
                # Tries another replica. Neither failure has reached Headgate, so nothing is charged twice.
                retry_policy:
                  num_retries: 2
                  retry_on: connect-failure,refused-stream
                  # Under load, round robin would often deal a retry the same dead replica again.
                  host_selection_retry_max_attempts: 5
                  retry_host_predicate:
                  - name: previous_hosts
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate}
                  # Envoy also uses max_interval as the timeout of each try, so keep it above `timeout`.
                  # Left out, it is ten times base_interval: every wait would end after 50 ms, as a failed check.
                  retry_back_off: {base_interval: 0.005s, max_interval: 3600s}
              # While Headgate is down, traffic passes if this is true. If it is false, traffic gets
              # status_on_error, whose default would be a misleading 403.
              failure_mode_allow: true
              status_on_error: {code: ServiceUnavailable}
              # What earlier filters have established about the caller.
              metadata_context_namespaces:
              - "envoy.filters.http.ext_authz"
              - "envoy.filters.http.jwt_authn"
          - name: envoy.filters.http.router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

          # The access log tells Headgate that a request has ended. Add your own logs beside it.
          access_log:
          - name: headgate
            filter:
              # Only the requests that hold a lease or have a final cost.
              metadata_filter:
                match_if_key_not_found: false
                matcher:
                  filter: envoy.filters.http.ext_authz
                  path: [{key: headgate_lease}]
                  value: {present_match: true}
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.access_loggers.grpc.v3.HttpGrpcAccessLogConfig
              common_config:
                log_name: headgate
                transport_api_version: V3
                # With a buffer, each permit would come back up to a second late.
                buffer_size_bytes: 0
                grpc_service:
                  envoy_grpc: {cluster_name: headgate-logs}
          access_log_options:
            # Renews the leases of long requests. Keep it well below the shortest leaseTimeout.
            # Your other access logs also get an entry this often for a request that has not ended.
            access_log_flush_interval: 20s

  clusters:
  - name: backend
    load_assignment:
      cluster_name: backend
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: "127.0.0.1", port_value: 8000}}}

  - name: headgate-checks
    load_assignment:
      cluster_name: headgate-checks
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: "127.0.0.1", port_value: 9001}}}
    # A dead replica must not hold requests for the default 5 s.
    connect_timeout: 0.5s
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          # Notices a replica that has vanished without closing its connections.
          http2_protocol_options: {connection_keepalive: {interval: 15s, timeout: 10s}}
    # Every queued request takes a place here, and at the limit (1024 by default) every check
    # fails, or passes unchecked. Keep it above the replicas' --max-waiters together.
    # The default of 3 retries at a time is too few when a replica dies under load.
    circuit_breakers:
      thresholds:
      - {max_requests: 10000, max_pending_requests: 10000, max_retries: 10000}

  # The same servers. In a cluster of its own, the log that frees permits cannot be shut out by
  # the checks that wait for them.
  - name: headgate-logs
    load_assignment:
      cluster_name: headgate-logs
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: "127.0.0.1", port_value: 9001}}}
    # A dead replica must not hold requests for the default 5 s.
    connect_timeout: 0.5s
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          # Notices a replica that has vanished without closing its connections.
          http2_protocol_options: {connection_keepalive: {interval: 15s, timeout: 10s}}
