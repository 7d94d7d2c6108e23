# The policies that the rows name. The files beside this one give the peers the same limits.
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: one}
spec:
  limits:
  - {name: day, by: [{header: x-api-key}], fixedWindow: {limit: 1000000000, window: 1d}}
---
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: three}
spec:
  limits:
  - {name: second, by: [{header: x-api-key}], fixedWindow: {limit: 1000000000, window: 1s}}
  - {name: day, by: [{header: x-api-key}], fixedWindow: {limit: 1000000000, window: 1d}}
  - {name: all, fixedWindow: {limit: 1000000000, window: 1m}}
---
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: flood}
spec:
  limits:
  - {name: day, by: [{header: x-api-key}], fixedWindow: {limit: 1, window: 1d}}
---
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: sliding}
spec:
  limits:
  - {name: minute, by: [{header: x-api-key}], slidingWindow: {limit: 1000000000, window: 1m}}
---
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: cel}
spec:
  limits:
  - {name: day, by: [{cel: 'request.headers["x-api-key"]'}], fixedWindow: {limit: 1000000000, window: 1d}}
