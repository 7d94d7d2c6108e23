// Package cluster tests the image and the chart on a real cluster, with Envoy, Valkey and Headgate
// as Pods. Its tests need the build tag "cluster", and the cluster that `make test-cluster` starts.
package cluster
