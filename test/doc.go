// Package test holds the tests that start real programs: the built binary, Envoy and an API server.
// Run them with `make test-e2e`, which installs those programs.
package test
