# Which requests a match holds for. A limit of zero turns a match into a 429.

- name: a match needs all of its fields, and any item of each list
  policies: {api: {limits: [{name: x, when: {methods: [POST, PUT], paths: [/a, /b]}, fixedWindow: {limit: 0, window: 1m}}]}}
  steps:
  - {send: {method: POST, path: /a}, expect: {429: 1}}
  - {send: {method: PUT, path: /b}, expect: {429: 1}}
  - {send: {method: GET, path: /a}, expect: {200: 1}}
  - {send: {method: POST, path: /c}, expect: {200: 1}}

- name: a host loses its case, port and final dot
  policies: {api: {limits: [{name: x, when: {hosts: [Shop.test, "*.example.com"]}, fixedWindow: {limit: 0, window: 1m}}]}}
  steps:
  - {send: {headers: {host: shop.test}}, expect: {429: 1}}
  - {send: {headers: {host: "SHOP.test.:8443"}}, expect: {429: 1}}
  - {send: {headers: {host: "Api.Example.com.:80"}}, expect: {429: 1}}
  - {send: {headers: {host: myshop.test}}, expect: {200: 1}}
  - {send: {headers: {host: badexample.com}}, expect: {200: 1}}
  - {send: {headers: {host: api.example.com.evil.test}}, expect: {200: 1}}

- name: a regular expression must match the whole of the cleaned path
  policies: {api: {limits: [{name: x, when: {pathRegex: "/users/[0-9]+|/me"}, fixedWindow: {limit: 0, window: 1m}}]}}
  steps:
  - {send: {path: /users/42}, expect: {429: 1}}
  - {send: {path: "//users/./4%32/?x=1"}, expect: {429: 1}}
  - {send: {path: /me}, expect: {429: 1}}
  - {send: {path: /users/42/posts}, expect: {200: 1}}
  - {send: {path: /about/me}, expect: {200: 1}}

- name: a prefix is compared with the cleaned path
  policies: {api: {limits: [{name: x, when: {pathPrefixes: [/api/v1]}, fixedWindow: {limit: 0, window: 1m}}]}}
  steps:
  - {send: {path: /api//v1/x}, expect: {429: 1}}
  - {send: {path: /api%2Fv1}, expect: {429: 1}}
  - {send: {path: /x/%2e%2E/api/./v1}, expect: {429: 1}}
  - {send: {path: /../../api/v1}, expect: {429: 1}}
  - {send: {path: "/api/v1/%zz"}, expect: {429: 1}}
  - {send: {path: /api/v1/../v2}, expect: {200: 1}}
  - {send: {path: "/x?/../api/v1"}, expect: {200: 1}}

- name: header names ignore case and header values do not
  policies:
    api:
      limits:
      - {name: value, when: {headers: {X-Plan: [free, trial]}}, fixedWindow: {limit: 0, window: 1m}}
      - {name: has, when: {hasHeaders: [X-Debug]}, fixedWindow: {limit: 0, window: 1m}}
      - {name: lacks, when: {paths: [/private], missingHeaders: [X-Token]}, fixedWindow: {limit: 0, window: 1m}}
  steps:
  - {send: {headers: {x-plan: trial}}, expect: {429: 1}}
  - {send: {headers: {x-plan: Trial}}, expect: {200: 1}}
  - {send: {headers: {x-debug: "1"}}, expect: {429: 1}}
  - {send: {path: /private}, expect: {429: 1}}
  - {send: {path: /private, headers: {x-token: t}}, expect: {200: 1}}

- name: a client IP matches an address or a range
  flags: [--trusted-proxies, 127.0.0.0/8]
  policies: {api: {limits: [{name: x, when: {clientIPs: [192.0.2.7, "2001:db8::/32"]}, fixedWindow: {limit: 0, window: 1m}}]}}
  steps:
  - {send: {headers: {x-forwarded-for: 192.0.2.7}}, expect: {429: 1}}
  - {send: {headers: {x-forwarded-for: "::ffff:192.0.2.7"}}, expect: {429: 1}}
  - {send: {headers: {x-forwarded-for: "2001:db8:5::1"}}, expect: {429: 1}}
  - {send: {headers: {x-forwarded-for: 192.0.2.8}}, expect: {200: 1}}

- name: one of a header's values is enough for a limit to apply
  policies: {api: {limits: [{name: x, when: {headers: {x-plan: [free]}}, fixedWindow: {limit: 0, window: 1m}}]}}
  steps:
  - {send: {headers: {x-plan: [gold, free]}}, expect: {429: 1}}
  - {send: {headers: {x-plan: [free, gold]}}, expect: {429: 1}}
  - {send: {headers: {x-plan: "gold,free"}}, expect: {429: 1}}
  - {send: {headers: {x-plan: "gold, free"}}, expect: {200: 1}}

- name: an override or an exemption needs all of a header's values
  policies:
    api:
      exempt: [{headers: {x-caller: [probe, cron]}}]
      limits:
      - name: x
        fixedWindow: {limit: 0, window: 1m}
        overrides: [{name: paid, when: {headers: {x-plan: [gold, platinum]}}, unlimited: {}}]
  steps:
  - {send: {headers: {x-plan: [gold, platinum]}}, expect: {200: 1}}
  - {send: {headers: {x-plan: [free, gold]}}, expect: {429: 1}}
  - {send: {headers: {x-plan: [gold, free]}}, expect: {429: 1}}
  - {send: {headers: {x-caller: [probe, cron]}}, expect: {200: 1}}
  - {send: {headers: {x-caller: [user, probe]}}, expect: {429: 1}}

- name: a path that held dot-dot is never exempt by its path
  policies:
    api:
      exempt: [{paths: [/healthz]}, {pathPrefixes: [/static]}, {pathRegex: "/img/.*"}, {methods: [DELETE]}]
      limits: [{name: x, fixedWindow: {limit: 0, window: 1m}}]
  steps:
  - {send: {path: //healthz/}, expect: {200: 1}}
  - {send: {path: /static/./a.css}, expect: {200: 1}}
  - {send: {path: /img/a.png}, expect: {200: 1}}
  - {send: {path: /admin/../healthz}, expect: {429: 1}}
  - {send: {path: /admin/%2e%2e/static/a.css}, expect: {429: 1}}
  - {send: {path: /admin%2F..%2Fimg/a.png}, expect: {429: 1}}
  - {send: {path: /static/../admin}, expect: {429: 1}}
  - {send: {path: /a/../b, method: DELETE}, expect: {200: 1}}

- name: an exemption skips its own policy alone
  policies:
    lenient: {exempt: [{paths: [/free]}], limits: [{name: x, fixedWindow: {limit: 0, window: 1m}}]}
    strict: {limits: [{name: x, fixedWindow: {limit: 1, window: 1m}}]}
  steps:
  - {send: {path: /free, times: 2}, expect: {200: 1, 429: 1}}

- name: CEL sees the request, the client and the route
  policies:
    api:
      limits:
      - name: x
        fixedWindow: {limit: 0, window: 1m}
        when:
          cel: >-
            request.method == "PUT" && request.host == "shop.test" && request.path == "/a/b" &&
            request.headers["x-plan"] == "free" && request.query["q"] == "a/b" && request.cookies["id"] == "7" &&
            client.ip == "127.0.0.2" && client.principal == "" && context["policy"] == "api"
  steps:
  - send: {method: PUT, path: "/a//b?q=a%2Fb", headers: {host: "Shop.test:80", X-Plan: free, cookie: a=1; id=7}}
    expect: {429: 1}
  - send: {method: PUT, path: "/a//b?q=a%2Fb", headers: {host: "Shop.test:80", X-Plan: free, cookie: a=1; id=8}}
    expect: {200: 1}

- name: CEL reads what is absent as an empty string
  policies:
    api:
      exempt: [{cel: 'request.headers["h"] + request.query["q"] + request.cookies["c"] == ""'}]
      limits: [{name: x, fixedWindow: {limit: 0, window: 1m}}]
  steps:
  - {send: {}, expect: {200: 1}}
  - {send: {path: "/?q=1"}, expect: {429: 1}}

- name: a CEL error makes a limit apply
  policies: {api: {limits: [{name: x, when: {cel: 'int(request.headers["x-n"]) > 5'}, fixedWindow: {limit: 0, window: 1m}}]}}
  steps:
  - {send: {headers: {x-n: "1"}}, expect: {200: 1}}
  - {send: {headers: {x-n: nonsense}}, expect: {429: 1}}

- name: a CEL error grants no override and no exemption
  policies:
    api:
      exempt: [{cel: 'int(request.headers["x-a"]) > 5'}]
      limits:
      - name: x
        fixedWindow: {limit: 0, window: 1m}
        overrides: [{name: big, when: {cel: 'int(request.headers["x-b"]) > 5'}, unlimited: {}}]
  steps:
  - {send: {headers: {x-a: "9"}}, expect: {200: 1}}
  - {send: {headers: {x-b: "9"}}, expect: {200: 1}}
  - {send: {headers: {x-a: nonsense, x-b: nonsense}}, expect: {429: 1}}
