# What the client is told.

- name: the default body is a problem document that names the limit
  policies: {api: {limits: [{name: roomy, unlimited: {}}, {name: cramped, fixedWindow: {limit: 0, window: 1m}}]}}
  steps:
  - {send: {}, expect: {429: 1}, headers: {content-type: application/problem+json, grpc-status: null}, body: '^\{.*cramped.*\}\s*$'}

- name: a policy sets the status, headers and body of its denials
  policies:
    api:
      response: {status: 418, headers: {X-Help: slow down, content-type: text/html}, body: <p>Tea time ☕</p>}
      limits: [{name: all, fixedWindow: {limit: 1, window: 1m}}]
  steps:
  - {send: {}, expect: {200: 1}, headers: {x-help: null, retry-after: null}, body: backend}
  - send: {}
    expect: {418: 1}
    headers: {x-help: slow down, content-type: text/html, retry-after: [55, 60], x-ratelimit-remaining: 0}
    body: ^<p>Tea time ☕</p>$

- name: an empty body means no body
  policies: {api: {response: {status: 503, body: ""}, limits: [{name: all, fixedWindow: {limit: 0, window: 1m}}]}}
  steps:
  - {send: {}, expect: {503: 1}, body: ^$}

- name: the first policy that refuses answers, global ones first
  route: b,a
  policies:
    a: {response: {status: 409}, limits: [{name: all, fixedWindow: {limit: 0, window: 1m}}]}
    b: {response: {status: 423}, limits: [{name: all, when: {methods: [GET]}, fixedWindow: {limit: 0, window: 1m}}]}
    z: {global: true, response: {status: 503}, limits: [{name: all, when: {paths: [/z]}, fixedWindow: {limit: 0, window: 1m}}]}
  steps:
  - {send: {path: /z}, expect: {503: 1}}
  - {send: {}, expect: {423: 1}}
  - {send: {method: POST}, expect: {409: 1}}

- name: Retry-After is the latest over the limits, rounded up
  policies:
    short: {limits: [{name: all, fixedWindow: {limit: 1, window: 10s}}]}
    long: {limits: [{name: all, fixedWindow: {limit: 1, window: 100900ms}}, {name: roomy, fixedWindow: {limit: 9, window: 1h}}]}
  steps:
  - {send: {times: 2}, expect: {200: 1, 429: 1}, headers: {retry-after: 101}}

- name: a request that one limit can never pass has no Retry-After
  policies:
    api:
      limits:
      - {name: all, fixedWindow: {limit: 1, window: 1m}}
      - {name: heavy, when: {methods: [POST]}, cost: 3, fixedWindow: {limit: 2, window: 1m}}
  steps:
  - {send: {}, expect: {200: 1}}
  - {send: {method: POST}, expect: {429: 1}, headers: {retry-after: null}}

- name: the headers describe the limit with the least left
  policies:
    api:
      limits:
      - {name: small, when: {methods: [GET]}, fixedWindow: {limit: 3, window: 1m}}
      - {name: large, tokenBucket: {limit: 10, tokensPerPeriod: 2, period: 1h}}
  steps:
  - {send: {}, expect: {200: 1}, headers: {x-ratelimit-limit: 3, x-ratelimit-remaining: 2, x-ratelimit-reset: [55, 60]}}
  - {send: {method: POST, times: 8}, expect: {200: 8}}
  - {send: {}, expect: {200: 1}, headers: {x-ratelimit-limit: 10, x-ratelimit-remaining: 0, x-ratelimit-reset: [17990, 18000]}}
  - send: {}
    expect: {429: 1}
    headers: {x-ratelimit-limit: 10, x-ratelimit-remaining: 0, x-ratelimit-reset: [17990, 18000], retry-after: [3590, 3600]}

- name: the backend's own rate-limit headers are overwritten
  policies: {api: {limits: [{name: all, fixedWindow: {limit: 5, window: 1m}}]}}
  steps:
  - send: {reply: {status: 404, headers: {x-ratelimit-limit: 999, x-ratelimit-remaining: 998, x-ratelimit-reset: 997}}}
    expect: {404: 1}
    headers: {x-ratelimit-limit: 5, x-ratelimit-remaining: 4, x-ratelimit-reset: [55, 60]}

- name: a policy can keep its limits secret
  policies: {api: {response: {rateLimitHeaders: false}, limits: [{name: all, fixedWindow: {limit: 1, window: 1m}}]}}
  steps:
  - {send: {}, expect: {200: 1}, headers: {x-ratelimit-limit: null, x-ratelimit-remaining: null, x-ratelimit-reset: null}}
  - {send: {}, expect: {429: 1}, headers: {x-ratelimit-limit: null, x-ratelimit-remaining: null, retry-after: [55, 60]}}
