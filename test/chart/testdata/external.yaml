store:
  type: external
  timeout: 250ms
  external:
    url: rediss://user@sentinel:26379?master_set=main&addr=other:26379
    passwordSecret: {name: users, key: headgate}
    sentinelPasswordSecret: {name: sentinels}
    caSecret: {name: authority}
    clientCertSecretName: client
tls: {secretName: server}
