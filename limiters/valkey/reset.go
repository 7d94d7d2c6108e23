package valkey

import (
	"context"
	"net/url"

	valkeygo "github.com/valkey-io/valkey-go"

	"headgate.dev/headgate/limiters"
)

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
func (s *Store) Reset(ctx context.Context, rule *limiters.Rule, partition *limiters.ID) (removed int, err error) {
	err = s.aside(ctx, func(client valkeygo.Client) error {
		remove := func(keys []string) error {
			n, err := deleteKeys(ctx, client, keys...)
			removed += n
			return err
		}
		if partition == nil {
			return s.scan(ctx, client, rule.Shape().ID, remove)
		}
		id := newCounterID(rule.Shape().ID, *partition)
		return remove([]string{string(appendKey(nil, s.options.Prefix, &id))})
	})
	return removed, err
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
