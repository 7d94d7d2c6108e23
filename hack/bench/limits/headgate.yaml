# The policies that the rows name. The files beside this one give the peers the same limits.
# With Deny, a failure of the store is a wrong verdict, and cannot pass for a fast decision.
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: one}
spec:
  onStoreFailure: Deny
  limits:
  - {name: day, by: [{header: x-api-key}], fixedWindow: {limit: 1000000000, window: 1d}}
---
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: three}
spec:
  onStoreFailure: Deny
  limits:
  - {name: second, by: [{header: x-api-key}], fixedWindow: {limit: 1000000000, window: 1s}}
  - {name: day, by: [{header: x-api-key}], fixedWindow: {limit: 1000000000, window: 1d}}
  - {name: all, fixedWindow: {limit: 1000000000, window: 1m}}
---
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: flood}
spec:
  onStoreFailure: Deny
  limits:
  - {name: day, by: [{header: x-api-key}], fixedWindow: {limit: 1, window: 1d}}
---
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: sliding}
spec:
  onStoreFailure: Deny
  limits:
  - {name: minute, by: [{header: x-api-key}], slidingWindow: {limit: 1000000000, window: 1m}}
---
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: cel}
spec:
  onStoreFailure: Deny
  limits:
  - {name: day, by: [{cel: 'request.headers["x-api-key"]'}], fixedWindow: {limit: 1000000000, window: 1d}}
