apiVersion: v1
kind: Namespace
metadata:
  name: headgate
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: Namespace
metadata:
  name: default
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# The cluster has no storage class, so Valkey's claim binds to this.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: valkey
spec:
  capacity: {storage: 2Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /var/lib/valkey-volume}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]
