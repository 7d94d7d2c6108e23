# What an edit keeps, and what it starts afresh.

- name: reordering and applying again keep what was used
  policies:
    api:
      limits:
      - {name: a, when: {paths: [/a]}, slidingWindow: {limit: 3, window: 1h}}
      - {name: b, when: {paths: [/b]}, slidingWindow: {limit: 3, window: 1h}}
  steps:
  - {send: {path: /a, times: 2}, expect: {200: 2}}
  - edit:
      api:
        limits:
        - {name: b, when: {paths: [/b]}, slidingWindow: {limit: 3, window: 1h}}
        - {name: a, when: {paths: [/a]}, slidingWindow: {limit: 3, window: 60m, segments: 10}}
  - {send: {path: /a, times: 2}, expect: {200: 1, 429: 1}}
  - {send: {path: /b, times: 4}, expect: {200: 3, 429: 1}}

- name: lowering a limit below what was used leaves nothing, and never less
  policies: {api: {limits: [{name: all, fixedWindow: {limit: 10, window: 1h}}]}}
  steps:
  - {send: {times: 5}, expect: {200: 5}}
  - {edit: {api: {limits: [{name: all, fixedWindow: {limit: 2, window: 1h}}]}}}
  - {send: {}, expect: {429: 1}, headers: {x-ratelimit-limit: 2, x-ratelimit-remaining: 0}}

- name: a bucket counts no more than its current limit as used
  policies: {api: {limits: [{name: all, tokenBucket: {limit: 10, tokensPerPeriod: 1, period: 1h}}]}}
  steps:
  - {send: {times: 10}, expect: {200: 10}}
  - {edit: {api: {limits: [{name: all, tokenBucket: {limit: 2, tokensPerPeriod: 1, period: 1h}}]}}}
  - {send: {}, expect: {429: 1}, headers: {retry-after: [3590, 3600], x-ratelimit-reset: [7190, 7200]}}

- name: changing tokensPerPeriod keeps what was used
  policies: {api: {limits: [{name: all, cost: 4, tokenBucket: {limit: 4, tokensPerPeriod: 1, period: 1h}}]}}
  steps:
  - {send: {times: 2}, expect: {200: 1, 429: 1}, headers: {retry-after: [14390, 14400]}}
  - {edit: {api: {limits: [{name: all, cost: 4, tokenBucket: {limit: 4, tokensPerPeriod: 2, period: 1h}}]}}}
  - {send: {}, expect: {429: 1}, headers: {retry-after: [7190, 7200]}}

- name: a new name, timing, algorithm or kind of key is a new counter
  policies:
    api:
      limits:
      - {name: old, when: {paths: ["/1"]}, fixedWindow: {limit: 1, window: 1h}}
      - {name: timing, when: {paths: ["/2"]}, fixedWindow: {limit: 1, window: 1h}}
      - {name: algorithm, when: {paths: ["/3"]}, fixedWindow: {limit: 1, window: 1h}}
      - {name: key, when: {paths: ["/4"]}, by: [{header: a}], fixedWindow: {limit: 1, window: 1h}}
  steps:
  - {send: {path: "/{i}", headers: {a: k, b: k}, times: 4}, expect: {200: 4}}
  - {send: {path: "/{i}", headers: {a: k, b: k}, times: 4}, expect: {429: 4}}
  - edit:
      api:
        limits:
        - {name: new, when: {paths: ["/1"]}, fixedWindow: {limit: 1, window: 1h}}
        - {name: timing, when: {paths: ["/2"]}, fixedWindow: {limit: 1, window: 2h}}
        - {name: algorithm, when: {paths: ["/3"]}, tokenBucket: {limit: 1, tokensPerPeriod: 1, period: 1h}}
        - {name: key, when: {paths: ["/4"]}, by: [{header: b}], fixedWindow: {limit: 1, window: 1h}}
  - {send: {path: "/{i}", headers: {a: k, b: k}, times: 4}, expect: {200: 4}}
  - {send: {path: "/{i}", headers: {a: k, b: k}, times: 4}, expect: {429: 4}}

- name: an invalid edit to one policy does not hold up another's
  policies:
    a: {limits: [{name: all, fixedWindow: {limit: 1, window: 1h}}]}
    b: {limits: [{name: all, fixedWindow: {limit: 1, window: 1h}}]}
  steps:
  - edit:
      a: {limits: [{name: all, fixedWindow: {limit: 9, window: 1h}, typo: true}]}
      b: {limits: [{name: all, fixedWindow: {limit: 2, window: 1h}}]}
  - {send: {route: a, times: 3}, expect: {200: 1, 429: 2}}
  - {send: {route: b, times: 3}, expect: {200: 2, 429: 1}}

- name: policies can be added and removed
  policies: {old: {limits: [{name: all, unlimited: {}}]}}
  steps:
  - {send: {route: new}, expect: {500: 1}}
  - {edit: {new: {limits: [{name: all, unlimited: {}}]}}}
  - {send: {route: new}, expect: {200: 1}}
  - {send: {route: old}, expect: {500: 1}}

- name: a slower refill keeps what an idle bucket has used
  policies: {api: {limits: [{name: all, tokenBucket: {limit: 5, tokensPerPeriod: 5, period: 5s}}]}}
  steps:
  - {send: {times: 5}, expect: {200: 5}}
  - {edit: {api: {limits: [{name: all, tokenBucket: {limit: 5, tokensPerPeriod: 1, period: 5s}}]}}}
  - {sleep: 6.2}
  - {send: {times: 5}, expect: {200: 1, 429: 4}}
