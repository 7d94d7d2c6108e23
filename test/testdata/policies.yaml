# Which policies apply, and how they are charged together.

- name: a route's list ignores spaces and empty names, and each policy applies once
  route: " api, ,default/api ,everyone,"
  policies:
    everyone: {global: true, limits: [{name: all, fixedWindow: {limit: 3, window: 1m}}]}
    api: {limits: [{name: all, fixedWindow: {limit: 3, window: 1m}}]}
  steps:
  - {send: {times: 4}, expect: {200: 3, 429: 1}}

- name: nothing that a client sends picks a policy
  route: closed
  policies:
    closed: {limits: [{name: all, fixedWindow: {limit: 0, window: 1m}}]}
    open: {limits: [{name: all, unlimited: {}}]}
  steps:
  - {send: {path: "/?policy=open", headers: {policy: open, x-policy: open, x-headgate-policy: open}}, expect: {429: 1}}
  - {send: {route: "", headers: {policy: closed}}, expect: {200: 1}, headers: {x-ratelimit-limit: null}}

- name: an unknown name beside a known one is an error that costs nothing
  policies: {api: {limits: [{name: all, fixedWindow: {limit: 1, window: 1m}}]}}
  steps:
  - {send: {route: "api,typo", times: 2}, expect: {500: 2}}
  - {send: {route: other/api}, expect: {500: 1}}
  - {send: {}, expect: {200: 1}}

- name: a flag lets an unknown name pass, while the known ones still apply
  flags: [--on-unknown-policy=allow]
  policies: {api: {limits: [{name: all, fixedWindow: {limit: 1, window: 1m}}]}}
  steps:
  - {send: {route: typo, times: 2}, expect: {200: 2}}
  - {send: {route: "typo,api", times: 2}, expect: {200: 1, 429: 1}}

- name: a refusal by one policy spends nothing in another
  policies:
    wide: {limits: [{name: all, slidingWindow: {limit: 3, window: 1m}}, {name: busy, concurrency: {limit: 4}}]}
    narrow: {limits: [{name: all, tokenBucket: {limit: 1, tokensPerPeriod: 1, period: 1m}}]}
  steps:
  - {send: {times: 8}, expect: {200: 1, 429: 7}}
  - {send: {route: wide, times: 3}, expect: {200: 2, 429: 1}}

- name: parallel requests spend two limits together or not at all
  policies:
    api:
      limits:
      - {name: all, fixedWindow: {limit: 60, window: 1h}}
      - {name: a, when: {paths: [/a]}, tokenBucket: {limit: 40, tokensPerPeriod: 1, period: 1h}}
  steps:
  - {send: {path: /a, times: 200, parallel: 16}, expect: {200: 40, 429: 160}}
  - {send: {path: /b, times: 50, parallel: 16}, expect: {200: 20, 429: 30}}

- name: a shadow policy never refuses, delays or sets a header
  policies:
    api:
      mode: Shadow
      response: {headers: {x-help: slow down}}
      limits:
      - {name: all, fixedWindow: {limit: 1, window: 8s}, queue: {limit: 5}}
      - {name: keyed, by: [{header: k}], ifMissing: Deny, fixedWindow: {limit: 1, window: 1m}}
  steps:
  - {send: {}, expect: {200: 1}, headers: {x-ratelimit-limit: null}}
  - send: {}
    expect: {200: 1}
    seconds: [0, 3]
    headers: {x-ratelimit-limit: null, x-ratelimit-remaining: null, x-ratelimit-reset: null, retry-after: null, x-help: null}

- name: a shadow limit is charged only when the request passes and its cost fits
  policies:
    api:
      limits:
      - {name: trial, mode: Shadow, cost: 2, fixedWindow: {limit: 5, window: 1h}}
      - {name: wall, when: {paths: [/wall]}, fixedWindow: {limit: 0, window: 1h}}
  steps:
  - {send: {path: /wall, times: 3}, expect: {429: 3}}
  - {send: {}, expect: {200: 1}}
  - {edit: {api: {limits: [{name: trial, cost: 0, fixedWindow: {limit: 5, window: 1h}}]}}}
  - {send: {}, expect: {200: 1}, headers: {x-ratelimit-remaining: 3}}
  - {edit: {api: {limits: [{name: trial, mode: Shadow, cost: 2, fixedWindow: {limit: 5, window: 1h}}]}}}
  - {send: {times: 4}, expect: {200: 4}}
  - {edit: {api: {limits: [{name: trial, fixedWindow: {limit: 5, window: 1h}}]}}}
  - {send: {times: 2}, expect: {200: 1, 429: 1}}
