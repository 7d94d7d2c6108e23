# Written by `make generate` from config/webhook/manifests.yaml.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: headgate
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: headgate-webhook
      namespace: headgate
      path: /validate-headgate-dev-v1alpha1-ratelimitpolicy
  failurePolicy: Ignore
  name: ratelimitpolicies.headgate.dev
  rules:
  - apiGroups:
    - headgate.dev
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - ratelimitpolicies
  sideEffects: None
  timeoutSeconds: 5
