package main

import (
	"errors"
	"fmt"

	"go4.org/netipx"

	"headgate.dev/headgate/internal/policy"
)

// This is what the commands that run an engine share: serve, simulate and explain.

// defaultMaxWaiters keeps the waiters of two replicas below the 1024 calls at which
// Envoy's default circuit breaker fails every check.
const defaultMaxWaiters = 500

const trustedProxiesHelp = "addresses or `CIDRS` of the proxies whose X-Forwarded-For entries are believed (default none)"

var errCaps = errors.New("--max-partitions and --max-waiters must be at least 1")

// parseTrustedProxies returns nil for an empty list, with which a check does not read X-Forwarded-For.
func parseTrustedProxies(list []string) (*netipx.IPSet, error) {
	if len(list) == 0 {
		return nil, nil
	}
	proxies, err := policy.ParseAddresses(list)
	if err != nil {
		return nil, fmt.Errorf("--trusted-proxies: %w", err)
	}
	return proxies, nil
}
