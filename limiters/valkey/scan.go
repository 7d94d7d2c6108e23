package valkey

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	valkeygo "github.com/valkey-io/valkey-go"

	"headgate.dev/headgate/limiters"
)

const (
	// scanCount is how many keys a step of a scan looks at, so that it does not hold up the store.
	scanCount = 1000
	// prolongTimeout is enough to scan a hundred million keys.
	prolongTimeout = 10 * time.Minute
)

// aside runs work on a connection of its own, which leaves the checks' undisturbed.
func (s *Store) aside(ctx context.Context, work func(valkeygo.Client) error) error {
	option, err := s.options.clientOption()
	if err != nil {
		return causeOf(err).err()
	}
	client, err := openClient(ctx, option)
	if err == nil {
		defer client.Close()
		err = work(client)
	}
	if err != nil {
		return causeOf(err).err() // the store's own words may repeat a password
	}
	return nil
}

// scan visits the keys of a rule, some perhaps twice.
func (s *Store) scan(ctx context.Context, client valkeygo.Client, rule limiters.ID, visit func(keys []string) error) error {
	escaped := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(s.options.Prefix)
	pattern := fmt.Sprintf("%s{*}%s", escaped, base64.RawURLEncoding.EncodeToString(rule[:ruleIDSize]))
	nodes := map[string]valkeygo.Client{"": client}
	if client.Mode() == valkeygo.ClientModeCluster {
		nodes = client.Nodes()
	}
	for _, node := range nodes {
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			page, err := node.Do(ctx, node.B().Scan().Cursor(cursor).Match(pattern).Count(scanCount).Build()).AsScanEntry()
			if err == nil {
				err = visit(page.Elements)
			}
			if cursor = page.Cursor; err != nil {
				return err
			}
		}
	}
	return nil
}

// Prolong implements [limiters.Prolonger]. In the background it peeks at each of the
// rule's counters, since the script sets a bucket's expiry whenever it reads one.
func (s *Store) Prolong(rule *limiters.Rule) {
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), prolongTimeout)
		defer cancel()
		err := s.aside(ctx, func(client valkeygo.Client) error {
			return s.scan(ctx, client, rule.Shape().ID, func(keys []string) error { return s.peekAt(ctx, rule, keys) })
		})
		if err != nil {
			s.options.Log.Warn("idle buckets may be forgotten as early as their last rule would have refilled them", "error", err)
		}
	}()
}

func (s *Store) peekAt(ctx context.Context, rule *limiters.Rule, keys []string) error {
	var claims []limiters.Claim
	seen := map[string]bool{}
	for _, key := range keys {
		tag, _, _ := strings.Cut(key[len(s.options.Prefix)+1:], "}")
		if id, err := base64.RawURLEncoding.DecodeString(tag); err == nil && len(id) == len(limiters.ID{}) && !seen[tag] {
			claims, seen[tag] = append(claims, limiters.Claim{Rule: rule, Partition: limiters.ID(id)}), true
		}
	}
	_, err := s.Do(ctx, limiters.Peek, claims)
	return err
}
