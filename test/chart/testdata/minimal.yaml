replicaCount: 1
store: {type: memory}
webhook: {enabled: false}
crds: {keep: false}
rbac: {aggregateToDefaultRoles: false}
drain: {delaySeconds: 0}
resources: null
topologySpreadConstraints: []
