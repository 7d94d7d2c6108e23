version: "2"

run:
  timeout: 20m
  build-tags: [cluster]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # A request travels one way: authz, policy, limiters. In a lax list the longer prefix wins.
    depguard:
      rules:
        limiters:
          files: ["${config-path}/limiters/**"]
          list-mode: lax
          allow: [headgate.dev/headgate/limiters, headgate.dev/headgate/test/rig] # `product` keeps the rig to tests
          deny:
            - {pkg: headgate.dev/headgate, desc: the library imports nothing of ours from outside limiters/}
            - {pkg: google.golang.org/grpc, desc: the library's users must not compile gRPC}
            - {pkg: k8s.io, desc: the library's users must not compile Kubernetes}
            - {pkg: sigs.k8s.io, desc: the library's users must not compile Kubernetes}
        api:
          files: ["${config-path}/api/**"]
          list-mode: lax
          allow: [headgate.dev/headgate/api]
          deny:
            - {pkg: headgate.dev/headgate, desc: the CRD's types import nothing of ours}
        policy:
          files: ["${config-path}/internal/policy/**"]
          list-mode: lax
          deny:
            - {pkg: google.golang.org/grpc, desc: policy knows no transport}
            - {pkg: k8s.io/client-go, desc: policy knows no client of the API server}
            - {pkg: sigs.k8s.io/controller-runtime, desc: policy knows no client of the API server}
            - {pkg: headgate.dev/headgate/authz, desc: authz calls policy and never the reverse}
            - {pkg: headgate.dev/headgate/controllers, desc: controllers call policy and never the reverse}
            - {pkg: headgate.dev/headgate/internal/policyfile, desc: policy files call policy and never the reverse}
        envoy:
          # selftest plays Envoy's part in `helm test`.
          files: ["!${config-path}/authz/**", "!${config-path}/internal/selftest/**", "!${config-path}/hack/**", "!${config-path}/test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/envoyproxy, desc: only authz speaks Envoy's APIs}
        product:
          files: ["!$test", "!${config-path}/hack/**", "!${config-path}/test/**"]
          list-mode: lax
          deny:
            - {pkg: headgate.dev/headgate/hack, desc: the product does not depend on its tools}
            - {pkg: headgate.dev/headgate/test, desc: the product does not depend on its tests}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [headgate.dev/headgate]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
