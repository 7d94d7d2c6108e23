apiVersion: v2
name: headgate
description: A rate-limit service for Envoy
type: application
version: 0.1.0
# Also the tag that `make image` gives the image.
appVersion: "0.1.0"
kubeVersion: ">=1.29.0-0"
keywords: [envoy, rate-limiting, ext_authz]
