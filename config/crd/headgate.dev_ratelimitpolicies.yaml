---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: ratelimitpolicies.headgate.dev
spec:
  group: headgate.dev
  names:
    kind: RateLimitPolicy
    listKind: RateLimitPolicyList
    plural: ratelimitpolicies
    shortNames:
    - hgp
    singular: ratelimitpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.limits
      name: Limits
      type: string
    - jsonPath: .status.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.conditions[?(@.type=="Enforced")].status
      name: Enforced
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      type: string
    - jsonPath: .status.lastRequestTime
      name: Last Request
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.global
      name: Global
      priority: 1
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Degraded")].reason
      name: Health
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RateLimitPolicy says who may send how much. It applies to the requests of every Envoy route
          that names it in the ext_authz context extension "policy", as namespace/name, or to all
          requests if it is global.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: The limits, and the requests that they apply to.
            properties:
              exempt:
                description: |-
                  A request that matches any entry skips this policy. A path that holds ".." matches no
                  entry by its path, and an expression that fails exempts nothing.
                items:
                  description: |-
                    Match picks requests. It holds when all its fields hold, and a list holds when any item does.
                    It has at least one field.
                  minProperties: 1
                  properties:
                    cel:
                      description: |-
                        A CEL expression that gives a boolean. It sees request.method, request.host, request.path,
                        request.headers, request.query, request.cookies, client.ip, client.principal, context (the
                        route's context extensions), metadata (Envoy's filter metadata) and jwt (verified claims).
                        An absent header, query parameter or cookie reads as "".
                      maxLength: 4096
                      minLength: 1
                      type: string
                    claims:
                      additionalProperties:
                        items:
                          type: string
                        type: array
                      description: |-
                        Verified claims of the request's token, each with the values that it may have. A claim that is
                        a list matches if any item does. A name may be a dotted path, such as realm_access.roles.
                        Needs spec.jwt.
                      maxProperties: 10000
                      minProperties: 1
                      type: object
                    clientIPs:
                      description: |-
                        Addresses or CIDRs, such as 192.0.2.7 or 10.0.0.0/8, that hold the client IP.
                        Behind another proxy, see spec.trustedProxies.
                      items:
                        type: string
                      maxItems: 10000
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    hasHeaders:
                      description: Header names, in any case. Holds if the request
                        has any of them. An empty header counts as absent.
                      items:
                        type: string
                      maxItems: 10000
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    headers:
                      additionalProperties:
                        items:
                          type: string
                        type: array
                      description: |-
                        Header names, in any case, each with a list of exact values. Every header named must have
                        one of its values.
                      maxProperties: 10000
                      minProperties: 1
                      type: object
                    hosts:
                      description: |-
                        Host names, such as api.example.com or *.example.com. The request's host is compared in any
                        case, without its port and final dot.
                      items:
                        type: string
                      maxItems: 10000
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    methods:
                      description: HTTP methods, such as GET or POST, in any case.
                      items:
                        type: string
                      maxItems: 10000
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    missingHeaders:
                      description: Header names, in any case. Holds if the request
                        lacks any of them. An empty header counts as absent.
                      items:
                        type: string
                      maxItems: 10000
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    pathPrefixes:
                      description: |-
                        Beginnings of the path, which is read as for "paths". A prefix ends at a segment:
                        /api matches /api and /api/orders, but not /apiary.
                      items:
                        type: string
                      maxItems: 10000
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    pathRegex:
                      description: An RE2 regular expression that must match the whole
                        path, which is read as for "paths".
                      maxLength: 1024
                      minLength: 1
                      type: string
                    paths:
                      description: |-
                        Whole paths, such as /login. The request's path is compared without its query,
                        percent-decoded, with "//", "." and ".." resolved and a final slash dropped.
                      items:
                        type: string
                      maxItems: 10000
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    principals:
                      description: |-
                        Identities that Envoy took from the client's mTLS certificate, such as
                        spiffe://cluster.local/ns/shop/sa/web.
                      items:
                        type: string
                      maxItems: 10000
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              global:
                default: false
                description: |-
                  Checks the policy on every request, before the policies that the route names.
                  Accepted only in Headgate's root namespace.
                type: boolean
              jwt:
                description: Whose tokens give the claims that jwtClaim, claims and
                  CEL's jwt read.
                properties:
                  audiences:
                    description: A token's "aud" must have one of these. If left out,
                      it is not checked.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  issuer:
                    description: The value that a token's "iss" must have.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  jwks:
                    description: The issuer's public keys themselves, as a JSON Web
                      Key Set.
                    maxLength: 65536
                    minLength: 1
                    type: string
                  jwksURI:
                    description: |-
                      Where the issuer publishes its keys, to verify the bearer token in the Authorization header.
                      In a cluster it must be https, on a host that the server's --jwks-hosts lists.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  verifiedByEnvoy:
                    description: |-
                      Takes the claims that Envoy's jwt_authn filter has verified and put in its metadata. That
                      filter removes the Authorization header by default, so Headgate cannot verify it again.
                    type: boolean
                required:
                - issuer
                type: object
                x-kubernetes-validations:
                - message: needs exactly one of jwksURI, jwks and verifiedByEnvoy
                  rule: (has(self.jwksURI)?1:0) + (has(self.jwks)?1:0) + (has(self.verifiedByEnvoy)
                    && self.verifiedByEnvoy?1:0) == 1
              limits:
                description: |-
                  Every limit whose "when" matches must admit the request. A request is charged by all of
                  them, across its policies, or by none.
                items:
                  description: |-
                    Limit is one rule: the requests that it counts, how it splits them into partitions, and how
                    much each partition may use. It has exactly one algorithm.
                  properties:
                    by:
                      description: |-
                        The keys that split requests into partitions, each with its own count. With none, all
                        requests share one partition. Several make a tuple, which is missing if any part is.
                      items:
                        description: |-
                          Key is a part of a request whose value picks the partition. Exactly one field is set.
                          A header, query parameter or cookie that is repeated with different values goes to the
                          partition that requests without a key share.
                        properties:
                          cel:
                            description: |-
                              A CEL expression that gives the key as a string. It sees the same variables as when.cel.
                              If it fails, the request goes to the partition that requests without a key share.
                            maxLength: 4096
                            minLength: 1
                            type: string
                          clientIP:
                            description: |-
                              The client's address, or its network. Write "clientIP: {}" for the defaults.
                              Behind another proxy, see spec.trustedProxies.
                            properties:
                              ipv4Prefix:
                                default: 32
                                description: IPv4 clients whose addresses agree in
                                  this many leading bits share a partition.
                                format: int32
                                maximum: 32
                                minimum: 0
                                type: integer
                              ipv6Prefix:
                                default: 64
                                description: |-
                                  IPv6 clients whose addresses agree in this many leading bits share a partition.
                                  One subscriber usually holds a whole /64.
                                format: int32
                                maximum: 128
                                minimum: 0
                                type: integer
                            type: object
                          cookie:
                            description: The name of a cookie.
                            minLength: 1
                            type: string
                          header:
                            description: |-
                              The name of a header, in any case. A client can make up a value that nothing has verified,
                              so pair such a limit with one by clientIP.
                            minLength: 1
                            type: string
                          jwtClaim:
                            description: |-
                              A verified claim of the request's token, such as sub, or a dotted path such as org.id. A token
                              that fails verification is a missing key. Needs spec.jwt.
                            minLength: 1
                            type: string
                          pathSegment:
                            description: The position of a path segment, from 1. Segment
                              2 of /tenants/acme/orders is "acme".
                            format: int32
                            maximum: 2147483647
                            minimum: 1
                            type: integer
                          principal:
                            description: 'The identity that Envoy took from the client''s
                              mTLS certificate. Write it as "principal: {}".'
                            type: object
                          query:
                            description: The name of a query parameter. Names and
                              values are percent-decoded.
                            minLength: 1
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: needs exactly one of header, query, cookie, pathSegment,
                            clientIP, principal, jwtClaim and cel
                          rule: (has(self.header)?1:0) + (has(self.query)?1:0) + (has(self.cookie)?1:0)
                            + (has(self.pathSegment)?1:0) + (has(self.clientIP)?1:0)
                            + (has(self.principal)?1:0) + (has(self.jwtClaim)?1:0)
                            + (has(self.cel)?1:0) == 1
                      maxItems: 8
                      type: array
                      x-kubernetes-list-type: atomic
                    concurrency:
                      description: |-
                        Allows limit permits in flight. Envoy must send its gRPC access log to Headgate, which is
                        how Headgate learns that a request has ended.
                      properties:
                        leaseTimeout:
                          default: 1m
                          description: |-
                            How long a request keeps its permits if Envoy never reports its end, such as 30s or 5m.
                            Each periodic access-log entry for the request starts this time again.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 500ms, 30s, 5m, 1h30m
                              or 1d
                            rule: self.matches('^([0-9.]+([nuµm]?s|[mhd]))+$')
                        limit:
                          description: The permits that may be held at once. 0 refuses
                            everything.
                          format: int64
                          maximum: 9007199254740992
                          minimum: 0
                          type: integer
                        retryAfter:
                          default: 1s
                          description: The Retry-After of a refusal, such as 1s, since
                            nobody knows when a request in flight will end.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 500ms, 30s, 5m, 1h30m
                              or 1d
                            rule: self.matches('^([0-9.]+([nuµm]?s|[mhd]))+$')
                      required:
                      - limit
                      type: object
                    cost:
                      description: |-
                        The permits that a request takes; 1 if left out. A request of cost 0 needs one free permit,
                        takes none and never queues. Excludes costExpression.
                      format: int64
                      maximum: 9007199254740992
                      minimum: 0
                      type: integer
                    costExpression:
                      description: |-
                        A CEL expression that gives each request's cost as an integer. It sees the same variables
                        as when.cel. A result below zero or in error costs 1. Excludes cost.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    finalCostExpression:
                      description: |-
                        A CEL expression that gives the request's true cost once its response has ended. The difference
                        from the first charge is then settled, and may put the partition into debt. It sees response.code,
                        response.headers and response.trailers, as far as Envoy's access log sends them, and metadata.
                        A result below zero or in error leaves the first charge. It has no effect on concurrency.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    fixedWindow:
                      description: |-
                        Allows limit permits in a window, and returns them all when it ends. A partition's window
                        starts at its first request.
                      properties:
                        limit:
                          description: The permits in each window. 0 refuses everything.
                          format: int64
                          maximum: 9007199254740992
                          minimum: 0
                          type: integer
                        window:
                          description: |-
                            The length of a window, such as 30s, 1m or 1d; from 1ms to 3650d.
                            Changing it starts the counts afresh.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 500ms, 30s, 5m, 1h30m
                              or 1d
                            rule: self.matches('^([0-9.]+([nuµm]?s|[mhd]))+$')
                      required:
                      - limit
                      - window
                      type: object
                    ifMissing:
                      default: Share
                      description: |-
                        What happens to a request whose key is absent or empty. Share counts all such requests in
                        one partition, Skip passes them uncounted, and Deny refuses them with 400.
                      enum:
                      - Share
                      - Skip
                      - Deny
                      type: string
                    mode:
                      default: Enforce
                      description: |-
                        Shadow counts and reports this limit, but never lets it refuse, delay or set a header.
                        Enforce has no effect in a policy whose mode is Shadow.
                      enum:
                      - Enforce
                      - Shadow
                      type: string
                    name:
                      description: |-
                        Names the limit in refusals, logs and metrics, and is unique in the policy. Letters and
                        digits, with ".", "_" or "-" between them. A renamed limit starts unused.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$
                      type: string
                    overrides:
                      description: |-
                        Other terms for some requests. The first override that matches replaces the algorithm,
                        and "by" and "queue" too if it gives them.
                      items:
                        description: |-
                          Override gives some of a limit's requests other terms, and counts them apart from the rest.
                          It has exactly one algorithm.
                        properties:
                          by:
                            description: Replaces the limit's keys. An empty list
                              counts all matching requests in one partition.
                            items:
                              description: |-
                                Key is a part of a request whose value picks the partition. Exactly one field is set.
                                A header, query parameter or cookie that is repeated with different values goes to the
                                partition that requests without a key share.
                              properties:
                                cel:
                                  description: |-
                                    A CEL expression that gives the key as a string. It sees the same variables as when.cel.
                                    If it fails, the request goes to the partition that requests without a key share.
                                  maxLength: 4096
                                  minLength: 1
                                  type: string
                                clientIP:
                                  description: |-
                                    The client's address, or its network. Write "clientIP: {}" for the defaults.
                                    Behind another proxy, see spec.trustedProxies.
                                  properties:
                                    ipv4Prefix:
                                      default: 32
                                      description: IPv4 clients whose addresses agree
                                        in this many leading bits share a partition.
                                      format: int32
                                      maximum: 32
                                      minimum: 0
                                      type: integer
                                    ipv6Prefix:
                                      default: 64
                                      description: |-
                                        IPv6 clients whose addresses agree in this many leading bits share a partition.
                                        One subscriber usually holds a whole /64.
                                      format: int32
                                      maximum: 128
                                      minimum: 0
                                      type: integer
                                  type: object
                                cookie:
                                  description: The name of a cookie.
                                  minLength: 1
                                  type: string
                                header:
                                  description: |-
                                    The name of a header, in any case. A client can make up a value that nothing has verified,
                                    so pair such a limit with one by clientIP.
                                  minLength: 1
                                  type: string
                                jwtClaim:
                                  description: |-
                                    A verified claim of the request's token, such as sub, or a dotted path such as org.id. A token
                                    that fails verification is a missing key. Needs spec.jwt.
                                  minLength: 1
                                  type: string
                                pathSegment:
                                  description: The position of a path segment, from
                                    1. Segment 2 of /tenants/acme/orders is "acme".
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 1
                                  type: integer
                                principal:
                                  description: 'The identity that Envoy took from
                                    the client''s mTLS certificate. Write it as "principal:
                                    {}".'
                                  type: object
                                query:
                                  description: The name of a query parameter. Names
                                    and values are percent-decoded.
                                  minLength: 1
                                  type: string
                              type: object
                              x-kubernetes-validations:
                              - message: needs exactly one of header, query, cookie,
                                  pathSegment, clientIP, principal, jwtClaim and cel
                                rule: (has(self.header)?1:0) + (has(self.query)?1:0)
                                  + (has(self.cookie)?1:0) + (has(self.pathSegment)?1:0)
                                  + (has(self.clientIP)?1:0) + (has(self.principal)?1:0)
                                  + (has(self.jwtClaim)?1:0) + (has(self.cel)?1:0)
                                  == 1
                            maxItems: 8
                            type: array
                            x-kubernetes-list-type: atomic
                          concurrency:
                            description: |-
                              Allows limit permits in flight. Envoy must send its gRPC access log to Headgate, which is
                              how Headgate learns that a request has ended.
                            properties:
                              leaseTimeout:
                                default: 1m
                                description: |-
                                  How long a request keeps its permits if Envoy never reports its end, such as 30s or 5m.
                                  Each periodic access-log entry for the request starts this time again.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration such as 500ms, 30s,
                                    5m, 1h30m or 1d
                                  rule: self.matches('^([0-9.]+([nuµm]?s|[mhd]))+$')
                              limit:
                                description: The permits that may be held at once.
                                  0 refuses everything.
                                format: int64
                                maximum: 9007199254740992
                                minimum: 0
                                type: integer
                              retryAfter:
                                default: 1s
                                description: The Retry-After of a refusal, such as
                                  1s, since nobody knows when a request in flight
                                  will end.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration such as 500ms, 30s,
                                    5m, 1h30m or 1d
                                  rule: self.matches('^([0-9.]+([nuµm]?s|[mhd]))+$')
                            required:
                            - limit
                            type: object
                          fixedWindow:
                            description: |-
                              Allows limit permits in a window, and returns them all when it ends. A partition's window
                              starts at its first request.
                            properties:
                              limit:
                                description: The permits in each window. 0 refuses
                                  everything.
                                format: int64
                                maximum: 9007199254740992
                                minimum: 0
                                type: integer
                              window:
                                description: |-
                                  The length of a window, such as 30s, 1m or 1d; from 1ms to 3650d.
                                  Changing it starts the counts afresh.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration such as 500ms, 30s,
                                    5m, 1h30m or 1d
                                  rule: self.matches('^([0-9.]+([nuµm]?s|[mhd]))+$')
                            required:
                            - limit
                            - window
                            type: object
                          name:
                            description: |-
                              Names the override, and is unique in the limit. Letters and digits, with ".", "_" or "-"
                              between them. A renamed override starts unused.
                            maxLength: 63
                            pattern: ^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$
                            type: string
                          queue:
                            description: Replaces the limit's queue. A queue whose
                              limit is 0 turns waiting off.
                            properties:
                              limit:
                                description: |-
                                  The permits that may be waited for in each partition; a request counts as its cost.
                                  0 lets nobody wait.
                                format: int64
                                maximum: 9007199254740992
                                minimum: 0
                                type: integer
                              maxWait:
                                default: 10s
                                description: |-
                                  The longest that a request waits, such as 500ms or 10s. A wait also ends at nine tenths of
                                  Envoy's ext_authz timeout. A request whose turn is known to come later is refused at once.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration such as 500ms, 30s,
                                    5m, 1h30m or 1d
                                  rule: self.matches('^([0-9.]+([nuµm]?s|[mhd]))+$')
                              order:
                                default: OldestFirst
                                description: |-
                                  OldestFirst serves in order of arrival, and refuses newcomers while the queue is full.
                                  NewestFirst serves the latest arrival first, and refuses the oldest waiters to make room.
                                enum:
                                - OldestFirst
                                - NewestFirst
                                type: string
                            required:
                            - limit
                            type: object
                          quota:
                            description: |-
                              Allows limit permits in each period of the calendar. With a key, a limit and its overrides count
                              together where their period and key agree, so that a change of plan grants no new month.
                              It needs a shared store to outlast a restart.
                            properties:
                              limit:
                                description: The permits in each period. 0 refuses
                                  everything.
                                format: int64
                                maximum: 9007199254740992
                                minimum: 0
                                type: integer
                              per:
                                default: Month
                                description: Minute, Hour, Day, Week (from Monday),
                                  Month or Year. Changing it starts the counts afresh.
                                enum:
                                - Minute
                                - Hour
                                - Day
                                - Week
                                - Month
                                - Year
                                type: string
                              timeZone:
                                default: UTC
                                description: The calendar's time zone, such as Europe/Berlin.
                                  Changing it starts the counts afresh.
                                maxLength: 64
                                type: string
                            required:
                            - limit
                            type: object
                          slidingWindow:
                            description: |-
                              Allows limit permits in a window that moves in segments. A segment's permits return when
                              it leaves the window, so that no double burst fits around a window's end.
                            properties:
                              limit:
                                description: The permits in the window. 0 refuses
                                  everything.
                                format: int64
                                maximum: 9007199254740992
                                minimum: 0
                                type: integer
                              segments:
                                default: 10
                                description: |-
                                  The number of equal parts that the window moves by. More are smoother and take more memory.
                                  Changing it starts the counts afresh.
                                format: int32
                                maximum: 1000
                                minimum: 1
                                type: integer
                              window:
                                description: |-
                                  The length of the window, such as 30s, 1m or 1d; from 1ms to 3650d.
                                  Changing it starts the counts afresh.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration such as 500ms, 30s,
                                    5m, 1h30m or 1d
                                  rule: self.matches('^([0-9.]+([nuµm]?s|[mhd]))+$')
                            required:
                            - limit
                            - window
                            type: object
                          tokenBucket:
                            description: |-
                              Allows a burst, then a steady rate. The bucket starts full, and each whole period adds
                              tokensPerPeriod, up to limit.
                            properties:
                              limit:
                                description: The size of the bucket, which is the
                                  largest burst. 0 refuses everything.
                                format: int64
                                maximum: 9007199254740992
                                minimum: 0
                                type: integer
                              period:
                                description: |-
                                  The time between refills, such as 100ms, 5s or 1h; from 1ms to 3650d.
                                  Changing it starts the counts afresh.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration such as 500ms, 30s,
                                    5m, 1h30m or 1d
                                  rule: self.matches('^([0-9.]+([nuµm]?s|[mhd]))+$')
                              tokensPerPeriod:
                                description: The tokens that each whole period adds.
                                format: int64
                                maximum: 9007199254740992
                                minimum: 1
                                type: integer
                            required:
                            - limit
                            - period
                            - tokensPerPeriod
                            type: object
                          unlimited:
                            description: 'Admits everything. Write it as "unlimited:
                              {}".'
                            type: object
                          when:
                            description: |-
                              The requests that the override applies to. Every field given must hold. Of a repeated
                              header, all values must match. If an expression fails, the override does not apply.
                            minProperties: 1
                            properties:
                              cel:
                                description: |-
                                  A CEL expression that gives a boolean. It sees request.method, request.host, request.path,
                                  request.headers, request.query, request.cookies, client.ip, client.principal, context (the
                                  route's context extensions), metadata (Envoy's filter metadata) and jwt (verified claims).
                                  An absent header, query parameter or cookie reads as "".
                                maxLength: 4096
                                minLength: 1
                                type: string
                              claims:
                                additionalProperties:
                                  items:
                                    type: string
                                  type: array
                                description: |-
                                  Verified claims of the request's token, each with the values that it may have. A claim that is
                                  a list matches if any item does. A name may be a dotted path, such as realm_access.roles.
                                  Needs spec.jwt.
                                maxProperties: 10000
                                minProperties: 1
                                type: object
                              clientIPs:
                                description: |-
                                  Addresses or CIDRs, such as 192.0.2.7 or 10.0.0.0/8, that hold the client IP.
                                  Behind another proxy, see spec.trustedProxies.
                                items:
                                  type: string
                                maxItems: 10000
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                              hasHeaders:
                                description: Header names, in any case. Holds if the
                                  request has any of them. An empty header counts
                                  as absent.
                                items:
                                  type: string
                                maxItems: 10000
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                              headers:
                                additionalProperties:
                                  items:
                                    type: string
                                  type: array
                                description: |-
                                  Header names, in any case, each with a list of exact values. Every header named must have
                                  one of its values.
                                maxProperties: 10000
                                minProperties: 1
                                type: object
                              hosts:
                                description: |-
                                  Host names, such as api.example.com or *.example.com. The request's host is compared in any
                                  case, without its port and final dot.
                                items:
                                  type: string
                                maxItems: 10000
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                              methods:
                                description: HTTP methods, such as GET or POST, in
                                  any case.
                                items:
                                  type: string
                                maxItems: 10000
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                              missingHeaders:
                                description: Header names, in any case. Holds if the
                                  request lacks any of them. An empty header counts
                                  as absent.
                                items:
                                  type: string
                                maxItems: 10000
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                              pathPrefixes:
                                description: |-
                                  Beginnings of the path, which is read as for "paths". A prefix ends at a segment:
                                  /api matches /api and /api/orders, but not /apiary.
                                items:
                                  type: string
                                maxItems: 10000
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                              pathRegex:
                                description: An RE2 regular expression that must match
                                  the whole path, which is read as for "paths".
                                maxLength: 1024
                                minLength: 1
                                type: string
                              paths:
                                description: |-
                                  Whole paths, such as /login. The request's path is compared without its query,
                                  percent-decoded, with "//", "." and ".." resolved and a final slash dropped.
                                items:
                                  type: string
                                maxItems: 10000
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                              principals:
                                description: |-
                                  Identities that Envoy took from the client's mTLS certificate, such as
                                  spiffe://cluster.local/ns/shop/sa/web.
                                items:
                                  type: string
                                maxItems: 10000
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                            type: object
                        required:
                        - name
                        - when
                        type: object
                        x-kubernetes-validations:
                        - message: needs exactly one of tokenBucket, fixedWindow,
                            slidingWindow, concurrency, quota and unlimited
                          rule: (has(self.tokenBucket)?1:0) + (has(self.fixedWindow)?1:0)
                            + (has(self.slidingWindow)?1:0) + (has(self.concurrency)?1:0)
                            + (has(self.quota)?1:0) + (has(self.unlimited)?1:0) ==
                            1
                      maxItems: 1000
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    queue:
                      description: Lets requests that are over the limit wait their
                        turn. Without it they are refused at once.
                      properties:
                        limit:
                          description: |-
                            The permits that may be waited for in each partition; a request counts as its cost.
                            0 lets nobody wait.
                          format: int64
                          maximum: 9007199254740992
                          minimum: 0
                          type: integer
                        maxWait:
                          default: 10s
                          description: |-
                            The longest that a request waits, such as 500ms or 10s. A wait also ends at nine tenths of
                            Envoy's ext_authz timeout. A request whose turn is known to come later is refused at once.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 500ms, 30s, 5m, 1h30m
                              or 1d
                            rule: self.matches('^([0-9.]+([nuµm]?s|[mhd]))+$')
                        order:
                          default: OldestFirst
                          description: |-
                            OldestFirst serves in order of arrival, and refuses newcomers while the queue is full.
                            NewestFirst serves the latest arrival first, and refuses the oldest waiters to make room.
                          enum:
                          - OldestFirst
                          - NewestFirst
                          type: string
                      required:
                      - limit
                      type: object
                    quota:
                      description: |-
                        Allows limit permits in each period of the calendar. With a key, a limit and its overrides count
                        together where their period and key agree, so that a change of plan grants no new month.
                        It needs a shared store to outlast a restart.
                      properties:
                        limit:
                          description: The permits in each period. 0 refuses everything.
                          format: int64
                          maximum: 9007199254740992
                          minimum: 0
                          type: integer
                        per:
                          default: Month
                          description: Minute, Hour, Day, Week (from Monday), Month
                            or Year. Changing it starts the counts afresh.
                          enum:
                          - Minute
                          - Hour
                          - Day
                          - Week
                          - Month
                          - Year
                          type: string
                        timeZone:
                          default: UTC
                          description: The calendar's time zone, such as Europe/Berlin.
                            Changing it starts the counts afresh.
                          maxLength: 64
                          type: string
                      required:
                      - limit
                      type: object
                    slidingWindow:
                      description: |-
                        Allows limit permits in a window that moves in segments. A segment's permits return when
                        it leaves the window, so that no double burst fits around a window's end.
                      properties:
                        limit:
                          description: The permits in the window. 0 refuses everything.
                          format: int64
                          maximum: 9007199254740992
                          minimum: 0
                          type: integer
                        segments:
                          default: 10
                          description: |-
                            The number of equal parts that the window moves by. More are smoother and take more memory.
                            Changing it starts the counts afresh.
                          format: int32
                          maximum: 1000
                          minimum: 1
                          type: integer
                        window:
                          description: |-
                            The length of the window, such as 30s, 1m or 1d; from 1ms to 3650d.
                            Changing it starts the counts afresh.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 500ms, 30s, 5m, 1h30m
                              or 1d
                            rule: self.matches('^([0-9.]+([nuµm]?s|[mhd]))+$')
                      required:
                      - limit
                      - window
                      type: object
                    tokenBucket:
                      description: |-
                        Allows a burst, then a steady rate. The bucket starts full, and each whole period adds
                        tokensPerPeriod, up to limit.
                      properties:
                        limit:
                          description: The size of the bucket, which is the largest
                            burst. 0 refuses everything.
                          format: int64
                          maximum: 9007199254740992
                          minimum: 0
                          type: integer
                        period:
                          description: |-
                            The time between refills, such as 100ms, 5s or 1h; from 1ms to 3650d.
                            Changing it starts the counts afresh.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 500ms, 30s, 5m, 1h30m
                              or 1d
                            rule: self.matches('^([0-9.]+([nuµm]?s|[mhd]))+$')
                        tokensPerPeriod:
                          description: The tokens that each whole period adds.
                          format: int64
                          maximum: 9007199254740992
                          minimum: 1
                          type: integer
                      required:
                      - limit
                      - period
                      - tokensPerPeriod
                      type: object
                    unlimited:
                      description: 'Admits everything. Write it as "unlimited: {}".'
                      type: object
                    when:
                      description: |-
                        The requests that the limit applies to; all of them if left out. Every field given must
                        hold. Of a repeated header, any one value may match. If an expression fails, the limit applies.
                      minProperties: 1
                      properties:
                        cel:
                          description: |-
                            A CEL expression that gives a boolean. It sees request.method, request.host, request.path,
                            request.headers, request.query, request.cookies, client.ip, client.principal, context (the
                            route's context extensions), metadata (Envoy's filter metadata) and jwt (verified claims).
                            An absent header, query parameter or cookie reads as "".
                          maxLength: 4096
                          minLength: 1
                          type: string
                        claims:
                          additionalProperties:
                            items:
                              type: string
                            type: array
                          description: |-
                            Verified claims of the request's token, each with the values that it may have. A claim that is
                            a list matches if any item does. A name may be a dotted path, such as realm_access.roles.
                            Needs spec.jwt.
                          maxProperties: 10000
                          minProperties: 1
                          type: object
                        clientIPs:
                          description: |-
                            Addresses or CIDRs, such as 192.0.2.7 or 10.0.0.0/8, that hold the client IP.
                            Behind another proxy, see spec.trustedProxies.
                          items:
                            type: string
                          maxItems: 10000
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        hasHeaders:
                          description: Header names, in any case. Holds if the request
                            has any of them. An empty header counts as absent.
                          items:
                            type: string
                          maxItems: 10000
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        headers:
                          additionalProperties:
                            items:
                              type: string
                            type: array
                          description: |-
                            Header names, in any case, each with a list of exact values. Every header named must have
                            one of its values.
                          maxProperties: 10000
                          minProperties: 1
                          type: object
                        hosts:
                          description: |-
                            Host names, such as api.example.com or *.example.com. The request's host is compared in any
                            case, without its port and final dot.
                          items:
                            type: string
                          maxItems: 10000
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        methods:
                          description: HTTP methods, such as GET or POST, in any case.
                          items:
                            type: string
                          maxItems: 10000
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        missingHeaders:
                          description: Header names, in any case. Holds if the request
                            lacks any of them. An empty header counts as absent.
                          items:
                            type: string
                          maxItems: 10000
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        pathPrefixes:
                          description: |-
                            Beginnings of the path, which is read as for "paths". A prefix ends at a segment:
                            /api matches /api and /api/orders, but not /apiary.
                          items:
                            type: string
                          maxItems: 10000
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        pathRegex:
                          description: An RE2 regular expression that must match the
                            whole path, which is read as for "paths".
                          maxLength: 1024
                          minLength: 1
                          type: string
                        paths:
                          description: |-
                            Whole paths, such as /login. The request's path is compared without its query,
                            percent-decoded, with "//", "." and ".." resolved and a final slash dropped.
                          items:
                            type: string
                          maxItems: 10000
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        principals:
                          description: |-
                            Identities that Envoy took from the client's mTLS certificate, such as
                            spiffe://cluster.local/ns/shop/sa/web.
                          items:
                            type: string
                          maxItems: 10000
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: takes cost or costExpression, not both
                    rule: '!(has(self.cost) && has(self.costExpression))'
                  - message: needs exactly one of tokenBucket, fixedWindow, slidingWindow,
                      concurrency, quota and unlimited
                    rule: (has(self.tokenBucket)?1:0) + (has(self.fixedWindow)?1:0)
                      + (has(self.slidingWindow)?1:0) + (has(self.concurrency)?1:0)
                      + (has(self.quota)?1:0) + (has(self.unlimited)?1:0) == 1
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              mode:
                default: Enforce
                description: |-
                  Enforce refuses or delays requests that are over a limit. Shadow counts and reports them,
                  but never refuses, delays or sets a header, whatever the mode of each limit.
                enum:
                - Enforce
                - Shadow
                type: string
              onStoreFailure:
                default: Local
                description: |-
                  What to do while the shared store fails. Local enforces, from memory, this replica's share
                  of each limit. Allow skips this policy. Deny refuses with 503 the requests that one of its
                  limits applies to. It has no effect with the memory store.
                enum:
                - Local
                - Allow
                - Deny
                type: string
              response:
                description: What a client is told. A refusal uses the response of
                  the first policy that refuses.
                properties:
                  body:
                    description: |-
                      The body of a refusal. If left out, it is an application/problem+json document that names
                      the limit. An empty string sends no body.
                    maxLength: 16384
                    type: string
                  headers:
                    additionalProperties:
                      type: string
                    description: Headers to add to a refusal, by name.
                    maxProperties: 32
                    type: object
                  rateLimitHeaders:
                    default: true
                    description: |-
                      Sends X-RateLimit-Limit, X-RateLimit-Remaining and X-RateLimit-Reset with allowed and
                      refused requests, for the limit that has the least left. Retry-After is sent either way.
                    type: boolean
                  status:
                    default: 429
                    description: The HTTP status of a refusal, from 400 to 599.
                    format: int32
                    maximum: 599
                    minimum: 400
                    type: integer
                type: object
              targetRefs:
                description: |-
                  The Gateways and routes, in this namespace, whose requests the policy applies to. The
                  Gateway must be wired to Headgate; see "headgate wire envoy-gateway --help".
                items:
                  description: TargetRef names a Gateway API object in the policy's
                    namespace.
                  properties:
                    group:
                      default: gateway.networking.k8s.io
                      description: The target's API group.
                      enum:
                      - gateway.networking.k8s.io
                      type: string
                    kind:
                      description: Gateway, HTTPRoute or GRPCRoute.
                      enum:
                      - Gateway
                      - HTTPRoute
                      - GRPCRoute
                      type: string
                    name:
                      description: The target's name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    sectionName:
                      description: The name of one listener of a Gateway, or of one
                        rule of a route; all of them if left out.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              trustedProxies:
                description: |-
                  Addresses or CIDRs of the proxies in front of Envoy. The client IP starts as the
                  connection's peer and, while it is one of these, steps one entry left in X-Forwarded-For.
                  Replaces the server's --trusted-proxies for this policy; an empty list trusts none.
                items:
                  type: string
                maxItems: 10000
                type: array
                x-kubernetes-list-type: atomic
            required:
            - limits
            type: object
          status:
            description: What Headgate made of the spec.
            properties:
              conditions:
                description: |-
                  "Accepted" is True when the spec is valid. When it is False, its message lists the faults
                  and says whether an earlier spec stays in force. "Enforced" is True once every ready replica
                  serves this spec, unless a target is missing. "Degraded" is True while the shared store is
                  unreachable, a target is missing or cannot be checked, the issuer's keys cannot be fetched,
                  counters are being dropped at the partition cap, the policy's expressions are failing, or
                  a quota is counted in memory. Its message has all that apply.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastAccepted:
                description: The latest valid spec. While the current spec is invalid,
                  replicas serve this one.
                properties:
                  generation:
                    description: The generation that had this spec.
                    format: int64
                    maximum: 9007199254740992
                    minimum: 1
                    type: integer
                  spec:
                    description: The spec as gzipped JSON. It is left out if it is
                      above 1 MiB, or above 128 KiB when gzipped.
                    format: byte
                    type: string
                required:
                - generation
                type: object
              lastRequestTime:
                description: |-
                  Roughly when a request last reached the policy; absent if none ever has. The first request
                  shows within seconds. Later it may be behind by five minutes, or by a second for each
                  policy in the cluster if that is more.
                format: date-time
                type: string
              limits:
                description: The limits in force, in a few words. It is for people,
                  and its form may change.
                maxLength: 512
                type: string
              mode:
                description: The mode of the spec in force, which after an invalid
                  edit is an earlier one.
                enum:
                - Enforce
                - Shadow
                type: string
              observedGeneration:
                description: The generation of the spec that this status is about.
                format: int64
                maximum: 9007199254740992
                minimum: 0
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
