---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headgate
rules:
- apiGroups:
  - headgate.dev
  resources:
  - ratelimitpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - headgate.dev
  resources:
  - ratelimitpolicies/status
  verbs:
  - patch
