package valkey

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"

	valkeygo "github.com/valkey-io/valkey-go"

	"headgate.dev/headgate/limiters"
)

// scanCount is how many keys a step of a scan looks at, so that it does not hold up the store.
const scanCount = 1000

// Name is the same for stores with the same URL and prefix, and so the same counters. It holds no user or password.
func (s *Store) Name() string {
	address, err := url.Parse(s.options.URL)
	if err != nil {
		return s.options.Prefix
	}
	address.User, address.Fragment = nil, s.options.Prefix
	return address.String()
}

// Reset implements [limiters.Resetter]. It uses a connection of its own, and for a whole rule scans every key.
func (s *Store) Reset(ctx context.Context, rule *limiters.Rule, partition *limiters.ID) (int, error) {
	removed, err := s.reset(ctx, rule.Shape().ID, partition)
	if err != nil {
		return removed, causeOf(err).err() // the store's own words may repeat a password
	}
	return removed, nil
}

func (s *Store) reset(ctx context.Context, rule limiters.ID, partition *limiters.ID) (removed int, err error) {
	option, err := s.options.clientOption()
	if err != nil {
		return 0, err
	}
	client, err := openClient(ctx, option)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	if partition != nil {
		id := newCounterID(rule, *partition)
		return deleteKeys(ctx, client, string(appendKey(nil, s.options.Prefix, &id)))
	}
	escaped := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(s.options.Prefix)
	pattern := fmt.Sprintf("%s{*}%s", escaped, base64.RawURLEncoding.EncodeToString(rule[:ruleIDSize]))
	nodes := map[string]valkeygo.Client{"": client}
	if client.Mode() == valkeygo.ClientModeCluster {
		nodes = client.Nodes()
	}
	for _, node := range nodes {
		n, err := deleteMatching(ctx, client, node, pattern)
		if removed += n; err != nil {
			return removed, err
		}
	}
	return removed, nil
}

// deleteMatching finds keys on one node, which may be a replica, and deletes them wherever they belong.
func deleteMatching(ctx context.Context, client, node valkeygo.Client, pattern string) (removed int, err error) {
	for cursor := uint64(0); ; {
		page, err := node.Do(ctx, node.B().Scan().Cursor(cursor).Match(pattern).Count(scanCount).Build()).AsScanEntry()
		if err != nil {
			return removed, err
		}
		n, err := deleteKeys(ctx, client, page.Elements...)
		if removed, cursor = removed+n, page.Cursor; err != nil || cursor == 0 {
			return removed, err
		}
	}
}

func deleteKeys(ctx context.Context, client valkeygo.Client, keys ...string) (removed int, err error) {
	commands := make([]valkeygo.Completed, len(keys))
	for i, key := range keys {
		commands[i] = client.B().Del().Key(key).Build()
	}
	for _, result := range client.DoMulti(ctx, commands...) {
		n, err := result.AsInt64()
		if err != nil {
			return removed, err
		}
		removed += int(n)
	}
	return removed, nil
}
