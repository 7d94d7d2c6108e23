# Which requests share a counter.

- name: a query parameter is percent-decoded, in name and value
  policies: {api: {limits: [{name: x, by: [{query: key}], fixedWindow: {limit: 1, window: 1m}}]}}
  steps:
  - {send: {path: "/?key=ab"}, expect: {200: 1}}
  - {send: {}, expect: {200: 1}}
  - {send: {path: "/?x=1&key=%61b"}, expect: {429: 1}}
  - {send: {path: "/?%6Bey=cd"}, expect: {200: 1}}
  - {send: {path: "/?key=cd"}, expect: {429: 1}}

- name: a query parameter with two values goes to the shared partition
  policies: {api: {limits: [{name: x, by: [{query: key}], fixedWindow: {limit: 2, window: 1m}}]}}
  steps:
  - {send: {path: "/?key=a&key=junk{i}", times: 3}, expect: {200: 2, 429: 1}}
  - {send: {}, expect: {429: 1}}
  - {send: {path: "/?key=a&key=%61", times: 2}, expect: {200: 2}}
  - {send: {path: "/?key=a"}, expect: {429: 1}}

- name: a cookie is found among others, on any line
  policies: {api: {limits: [{name: x, by: [{cookie: id}], fixedWindow: {limit: 3, window: 1m}}]}}
  steps:
  - {send: {headers: {cookie: id=a}}, expect: {200: 1}, headers: {x-ratelimit-remaining: 2}}
  - {send: {headers: {cookie: xid=b; id=a; theme=dark}}, expect: {200: 1}, headers: {x-ratelimit-remaining: 1}}
  - {send: {headers: {cookie: [theme=dark, id=a, lang=en]}}, expect: {200: 1}, headers: {x-ratelimit-remaining: 0}}
  - {send: {headers: {cookie: [id=a, id=a]}}, expect: {429: 1}}
  - {send: {headers: {cookie: id=b}}, expect: {200: 1}, headers: {x-ratelimit-remaining: 2}}

- name: a cookie with two values goes to the shared partition
  policies: {api: {limits: [{name: x, by: [{cookie: id}], fixedWindow: {limit: 2, window: 1m}}]}}
  steps:
  - {send: {headers: {cookie: "id=a; id=junk{i}"}, times: 3}, expect: {200: 2, 429: 1}}
  - {send: {headers: {cookie: ["id=junk{i}", id=a]}, times: 2}, expect: {429: 2}}
  - {send: {}, expect: {429: 1}}
  - {send: {headers: {cookie: id=a}}, expect: {200: 1}}

- name: a comma and a space split no header
  policies: {api: {limits: [{name: x, by: [{header: x-agent}], fixedWindow: {limit: 1, window: 1m}}]}}
  steps:
  - {send: {}, expect: {200: 1}}
  - {send: {headers: {x-agent: "KHTML, like Gecko {i}"}, times: 2}, expect: {200: 2}}
  - {send: {headers: {x-agent: "KHTML, like Gecko 1"}}, expect: {429: 1}}
  - {send: {headers: {x-agent: "a,b"}}, expect: {429: 1}}

- name: an empty key is a missing one
  policies:
    api:
      limits:
      - {name: header, when: {paths: [/h]}, by: [{header: k}], fixedWindow: {limit: 1, window: 1m}}
      - {name: query, when: {paths: [/q]}, by: [{query: k}], fixedWindow: {limit: 1, window: 1m}}
      - {name: cookie, when: {paths: [/c]}, by: [{cookie: k}], fixedWindow: {limit: 1, window: 1m}}
  steps:
  - {send: {path: /h}, expect: {200: 1}}
  - {send: {path: /h, headers: {k: ""}}, expect: {429: 1}}
  - {send: {path: /q}, expect: {200: 1}}
  - {send: {path: "/q?k="}, expect: {429: 1}}
  - {send: {path: /c}, expect: {200: 1}}
  - {send: {path: /c, headers: {cookie: k=}}, expect: {429: 1}}

- name: Skip passes a missing key but not a repeated one
  policies: {api: {limits: [{name: x, by: [{header: k}], ifMissing: Skip, fixedWindow: {limit: 1, window: 1m}}]}}
  steps:
  - {send: {times: 3}, expect: {200: 3}, headers: {x-ratelimit-limit: null}}
  - {send: {headers: {k: ""}, times: 3}, expect: {200: 3}}
  - {send: {headers: {k: a}, times: 2}, expect: {200: 1, 429: 1}}
  - {send: {headers: {k: [a, "junk{i}"]}, times: 3}, expect: {200: 1, 429: 2}}
  - {send: {headers: {k: ["", a]}}, expect: {429: 1}}

- name: Deny refuses a missing key with 400, at no cost
  policies:
    api:
      limits:
      - {name: all, fixedWindow: {limit: 1, window: 1m}}
      - {name: keyed, by: [{header: k}], ifMissing: Deny, fixedWindow: {limit: 9, window: 1m}}
  steps:
  - {send: {times: 2}, expect: {400: 2}, headers: {retry-after: null}}
  - {send: {headers: {k: ""}}, expect: {400: 1}}
  - {send: {headers: {k: a}}, expect: {200: 1}}

- name: a tuple is missing if any part is
  policies: {api: {limits: [{name: x, by: [{header: tenant}, {query: user}], fixedWindow: {limit: 2, window: 1m}}]}}
  steps:
  - {send: {headers: {tenant: "t{i}"}, times: 3}, expect: {200: 2, 429: 1}}
  - {send: {path: "/?user=u"}, expect: {429: 1}}
  - {send: {path: "/?user=u", headers: {tenant: t1}}, expect: {200: 1}}

- name: a path segment comes from the cleaned path
  policies: {api: {limits: [{name: x, by: [{pathSegment: 1}], fixedWindow: {limit: 1, window: 1m}}]}}
  steps:
  - {send: {path: /acme/orders}, expect: {200: 1}}
  - {send: {path: //%61cme}, expect: {429: 1}}
  - {send: {path: "/junk/../acme?a=b"}, expect: {429: 1}}
  - {send: {path: /other/acme}, expect: {200: 1}}

- name: a CEL key in error is the shared one, also under Skip
  policies:
    api:
      limits:
      - name: x
        by: [{cel: 'string(int(request.headers["x-id"]) / 10)'}]
        ifMissing: Skip
        fixedWindow: {limit: 1, window: 1m}
  steps:
  - {send: {headers: {x-id: "1{i}"}, times: 2}, expect: {200: 1, 429: 1}}
  - {send: {headers: {x-id: "21"}}, expect: {200: 1}}
  - {send: {headers: {x-id: "junk{i}"}, times: 3}, expect: {200: 1, 429: 2}}

- name: repeating a header mints no CEL keys
  policies: {api: {limits: [{name: x, by: [{cel: 'request.headers["k"]'}], fixedWindow: {limit: 1, window: 1m}}]}}
  steps:
  - {send: {headers: {k: a}, times: 2}, expect: {200: 1, 429: 1}}
  - {send: {headers: {k: [a, a]}}, expect: {429: 1}}
  - {send: {headers: {k: [a, "junk{i}"]}, times: 3}, expect: {200: 1, 429: 2}}

- name: a cost in error is 1
  policies: {api: {limits: [{name: x, costExpression: 'int(request.headers["x-units"])', fixedWindow: {limit: 10, window: 1m}}]}}
  steps:
  - {send: {headers: {x-units: many}}, expect: {200: 1}, headers: {x-ratelimit-remaining: 9}}

- name: prefix lengths group client addresses
  flags: [--trusted-proxies, 127.0.0.0/8]
  policies: {api: {limits: [{name: x, by: [{clientIP: {ipv4Prefix: 24, ipv6Prefix: 48}}], fixedWindow: {limit: 1, window: 1m}}]}}
  steps:
  - {send: {headers: {x-forwarded-for: "192.0.2.{i}"}, times: 2}, expect: {200: 1, 429: 1}}
  - {send: {headers: {x-forwarded-for: 198.51.100.1}}, expect: {200: 1}}
  - {send: {headers: {x-forwarded-for: "2001:db8:1:{i}::1"}, times: 2}, expect: {200: 1, 429: 1}}
  - {send: {headers: {x-forwarded-for: "2001:db8:2::1"}}, expect: {200: 1}}

- name: the client is the first untrusted address from the right, however it is written
  flags: [--trusted-proxies, "127.0.0.0/8,10.0.0.0/8"]
  policies: {api: {limits: [{name: x, by: [{clientIP: {}}], fixedWindow: {limit: 1, window: 1m}}]}}
  steps:
  - {send: {headers: {x-forwarded-for: "192.0.2.1, 10.0.0.1"}}, expect: {200: 1}}
  - {send: {headers: {x-forwarded-for: "198.51.100.{i}, 192.0.2.1, 10.0.0.2,10.0.0.3"}, times: 2}, expect: {429: 2}}
  - {send: {headers: {x-forwarded-for: [198.51.100.9, 192.0.2.1]}}, expect: {429: 1}}
  - {send: {headers: {x-forwarded-for: "192.0.2.1:5000"}}, expect: {429: 1}}
  - {send: {headers: {x-forwarded-for: "[::ffff:192.0.2.1]:443"}}, expect: {429: 1}}
  - {send: {headers: {x-forwarded-for: "192.0.2.2, 10.0.0.1"}}, expect: {200: 1}}
  - {send: {headers: {x-forwarded-for: "junk{i}"}, times: 3}, expect: {200: 1, 429: 2}}

- name: a policy's trusted proxies replace the flag's
  flags: [--trusted-proxies, "127.0.0.0/8,10.0.0.0/8"]
  policies:
    near: {trustedProxies: [127.0.0.0/8], limits: [{name: x, by: [{clientIP: {}}], fixedWindow: {limit: 1, window: 1m}}]}
    far: {limits: [{name: x, by: [{clientIP: {}}], fixedWindow: {limit: 1, window: 1m}}]}
  steps:
  - {send: {route: near, headers: {x-forwarded-for: "192.0.2.{i}, 10.0.0.1"}, times: 2}, expect: {200: 1, 429: 1}}
  - {send: {route: far, headers: {x-forwarded-for: "192.0.2.{i}, 10.0.0.1"}, times: 2}, expect: {200: 2}}
  - {send: {headers: {x-forwarded-for: "192.0.2.1, 10.0.0.2"}}, expect: {429: 1}}
  - {send: {headers: {x-forwarded-for: "192.0.2.3, 10.0.0.2"}}, expect: {200: 1}}

- name: an override keeps the limit's key and has a counter of its own
  policies:
    api:
      limits:
      - name: x
        by: [{header: k}]
        fixedWindow: {limit: 1, window: 1m}
        overrides: [{name: paid, when: {hasHeaders: [paid]}, fixedWindow: {limit: 2, window: 1m}}]
  steps:
  - {send: {headers: {k: a}, times: 2}, expect: {200: 1, 429: 1}}
  - {send: {headers: {k: a, paid: "1"}, times: 3}, expect: {200: 2, 429: 1}}
  - {send: {headers: {k: b, paid: "1"}}, expect: {200: 1}}
