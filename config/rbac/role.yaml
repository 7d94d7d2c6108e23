---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headgate
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - headgate
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - patch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - gateways
  - grpcroutes
  - httproutes
  verbs:
  - list
  - watch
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: headgate
  namespace: headgate
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - headgate-webhook
  resources:
  - secrets
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - delete
  - list
  - patch
  - watch
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - headgate-leader
  resources:
  - leases
  verbs:
  - get
  - update
