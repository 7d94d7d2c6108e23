# What each algorithm admits, and when.

- name: a bucket starts full and gains tokens by whole periods
  policies: {api: {limits: [{name: all, tokenBucket: {limit: 3, tokensPerPeriod: 2, period: 4s}}]}}
  steps:
  - {send: {times: 4}, expect: {200: 3, 429: 1}}
  - {sleep: 2.1}
  - {send: {}, expect: {429: 1}}
  - {sleep: 2}
  - {send: {times: 3}, expect: {200: 2, 429: 1}}

- name: a bucket never holds more than its limit
  policies: {api: {limits: [{name: all, tokenBucket: {limit: 3, tokensPerPeriod: 2, period: 2s}}]}}
  steps:
  - {send: {}, expect: {200: 1}}
  - {sleep: 2.1}
  - {send: {times: 4}, expect: {200: 3, 429: 1}}

- name: a window starts with the first charge to a full partition
  policies: {api: {limits: [{name: all, fixedWindow: {limit: 1, window: 4s}}]}}
  steps:
  - {send: {times: 2}, expect: {200: 1, 429: 1}}
  - {sleep: 6}
  - {send: {times: 2}, expect: {200: 1, 429: 1}, headers: {retry-after: [3, 4]}}

- name: a sliding window returns one segment's permits at a time
  policies: {api: {limits: [{name: all, slidingWindow: {limit: 3, window: 5s}}]}}
  steps:
  - {send: {times: 2}, expect: {200: 2}}
  - {sleep: 2.6}
  - {send: {times: 2}, expect: {200: 1, 429: 1}}
  - {sleep: 2.5}
  - {send: {times: 3}, expect: {200: 2, 429: 1}}

- name: a concurrency limit sends its own retryAfter, and counts costs
  policies: {api: {limits: [{name: all, cost: 2, concurrency: {limit: 3, retryAfter: 7s}}]}}
  steps:
  - {start: {hold: 2}, expect: {200: 1}, headers: {x-ratelimit-limit: 3, x-ratelimit-remaining: 1}}
  - {send: {}, expect: {429: 1}, headers: {retry-after: 7}}

- name: unlimited admits everything and a limit of zero nothing
  policies:
    api:
      limits:
      - {name: open, unlimited: {}}
      - {name: bucket, when: {paths: [/bucket]}, tokenBucket: {limit: 0, tokensPerPeriod: 1, period: 1s}}
      - {name: fixed, when: {paths: [/fixed]}, fixedWindow: {limit: 0, window: 1s}}
      - {name: sliding, when: {paths: [/sliding]}, slidingWindow: {limit: 0, window: 1s}}
      - {name: busy, when: {paths: [/busy]}, concurrency: {limit: 0}, queue: {limit: 5}}
  steps:
  - {send: {times: 20}, expect: {200: 20}}
  - {send: {path: /bucket}, expect: {429: 1}, headers: {retry-after: null}}
  - {send: {path: /fixed}, expect: {429: 1}, headers: {retry-after: null}}
  - {send: {path: /sliding}, expect: {429: 1}, headers: {retry-after: null}}
  - {send: {path: /busy}, expect: {429: 1}, headers: {retry-after: null}, seconds: [0, 3]}

- name: counts are exact up to 2^53, and durations may be in days
  policies:
    api:
      limits:
      - name: huge
        costExpression: 'int(request.headers["x-units"])'
        fixedWindow: {limit: 9007199254740992, window: 2d}
  steps:
  - send: {headers: {x-units: "1"}}
    expect: {200: 1}
    headers: {x-ratelimit-limit: 9007199254740992, x-ratelimit-remaining: 9007199254740991}
  - {send: {headers: {x-units: "9007199254740992"}}, expect: {429: 1}, headers: {retry-after: [172790, 172800]}}
  - {send: {headers: {x-units: "9223372036854775807"}}, expect: {429: 1}, headers: {retry-after: null}}
  - {send: {headers: {x-units: "9007199254740991"}}, expect: {200: 1}, headers: {x-ratelimit-remaining: 0}}

- name: a request of cost 0 needs a free permit, takes none and never queues
  policies:
    api:
      limits:
      - name: all
        costExpression: 'request.method == "GET" ? 0 : 1'
        fixedWindow: {limit: 1, window: 8s}
        queue: {limit: 5}
  steps:
  - {send: {times: 3}, expect: {200: 3}, headers: {x-ratelimit-remaining: 1}}
  - {send: {method: POST}, expect: {200: 1}}
  - {send: {}, expect: {429: 1}, seconds: [0, 3], headers: {retry-after: [6, 8]}}
