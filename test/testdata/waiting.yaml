# Waits that end by the clock. waiting_test.go has those that end by an event.

- name: a wait ends at maxWait
  policies: {api: {limits: [{name: all, concurrency: {limit: 1}, queue: {limit: 5, maxWait: 1s}}]}}
  steps:
  - {start: {hold: 3.5}, expect: {200: 1}}
  - {send: {}, expect: {429: 1}, seconds: [1, 2.5], headers: {retry-after: 1}}

- name: a wait ends before Envoy's timeout does
  timeout: 5s
  policies: {api: {limits: [{name: all, concurrency: {limit: 1}, queue: {limit: 5, maxWait: 1m}}]}}
  steps:
  - {start: {hold: 5.5}, expect: {200: 1}}
  - {send: {}, expect: {429: 1}, seconds: [4.3, 6]}

- name: a turn that is known to come after maxWait is refused at once
  only: one replica
  policies:
    api: {limits: [{name: all, tokenBucket: {limit: 1, tokensPerPeriod: 1, period: 3s}, queue: {limit: 5, maxWait: 4s}}]}
  steps:
  - {send: {}, expect: {200: 1}}
  - {start: {}, expect: {200: 1}, seconds: [1.5, 4]}
  - {send: {}, expect: {429: 1}, seconds: [0, 1.5], headers: {retry-after: [4, 6]}}

- name: a request waits only if every limit that refuses it has a queue
  policies:
    api:
      limits:
      - {name: patient, fixedWindow: {limit: 1, window: 6s}, queue: {limit: 5}}
      - {name: curt, fixedWindow: {limit: 1, window: 4s}}
  steps:
  - {send: {times: 2}, expect: {200: 1, 429: 1}, seconds: [0, 2]}

- name: a request waits in the queue whose turn is latest, and in no other
  only: one replica
  policies:
    api:
      limits:
      - {name: soon, fixedWindow: {limit: 1, window: 2s}, queue: {limit: 1}}
      - {name: late, when: {paths: [/both]}, fixedWindow: {limit: 1, window: 5s}, queue: {limit: 1}}
  steps:
  - {send: {path: /both}, expect: {200: 1}}
  - {start: {path: /both}, expect: {200: 1}, seconds: [3.5, 7]}
  - {send: {}, expect: {200: 1}, seconds: [0.3, 3]}

- name: an override keeps the limit's queue unless it gives one
  only: one replica
  policies:
    api:
      limits:
      - name: all
        fixedWindow: {limit: 0, window: 1m}
        queue: {limit: 1}
        overrides:
        - {name: keeps, when: {paths: [/keeps]}, fixedWindow: {limit: 1, window: 2s}}
        - {name: gives, when: {paths: [/gives]}, fixedWindow: {limit: 1, window: 4s}, queue: {limit: 1, maxWait: 1s}}
  steps:
  - {send: {path: /gives, times: 2}, expect: {200: 1, 429: 1}}
  - {send: {path: /keeps, times: 2}, expect: {200: 2}, seconds: [0.5, 3.5]}
