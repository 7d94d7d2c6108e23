package valkey

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	valkeygo "github.com/valkey-io/valkey-go"

	"headgate.dev/headgate/limiters"
)

var errHiddenCluster = errors.New("the store is a cluster, but does not list its shards; allow the user 'cluster|shards' and 'cluster|slots'")

// connect makes a new client, which finds the primary and reads the secrets afresh, and probes the store with it.
func (w *worker) connect(ctx context.Context) error {
	option, err := w.options.clientOption()
	if err != nil {
		return err
	}
	w.secrets = []string{option.Password, option.Sentinel.Password}
	if w.client, err = w.reach(ctx, option); err != nil {
		return err
	}
	w.plan.isCluster = w.client.Mode() == valkeygo.ClientModeCluster
	w.greetNodes(ctx)
	ctx, cancel := context.WithTimeout(ctx, w.options.connectTimeout())
	defer cancel()
	if err := w.probe(ctx); err != nil {
		return err
	}
	return w.callRoll(ctx)
}

// reach tries the URL's addresses, and then the rest of the cluster, which outlives any of its nodes.
func (w *worker) reach(ctx context.Context, option valkeygo.ClientOption) (valkeygo.Client, error) {
	client, err := openClient(ctx, option)
	if err != nil && len(w.lastNodes) > 1 && ctx.Err() == nil {
		option.InitAddress = w.lastNodes
		if client, err := openClient(ctx, option); err == nil {
			return client, nil
		}
	}
	return client, err
}

// openClient is [valkeygo.NewClient], but returns as soon as ctx ends.
func openClient(ctx context.Context, option valkeygo.ClientOption) (valkeygo.Client, error) {
	type result struct {
		client valkeygo.Client
		err    error
	}
	made := make(chan result)
	go func() {
		client, err := valkeygo.NewClient(option)
		select {
		case made <- result{client, err}:
		case <-ctx.Done():
			if err == nil {
				client.Close()
			}
		}
	}()
	select {
	case r := <-made:
		return r.client, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (w *worker) disconnect() {
	if w.client == nil {
		return
	}
	if w.plan.isCluster {
		w.lastNodes = slices.Collect(maps.Keys(w.client.Nodes()))
	}
	go w.client.Close() // it waits for a store that may be frozen
	w.client = nil
}

// probe refunds nothing to a counter that does not exist, on the shard that failed. That fails as a real call would.
func (w *worker) probe(ctx context.Context) error {
	if !w.plan.isCluster && w.refusesTwoSlots(ctx) {
		return errHiddenCluster
	}
	var c call
	c.reset(modeSettle)
	c.withSource = true
	c.addSettlement(w.options.Prefix, &settlement{
		op: limiters.Refund, rule: limiters.Shape{Kind: limiters.KindFixedWindow}, partition: w.failedPartition,
	})
	return w.client.Do(ctx, c.command(w.client.B(), w.store.script, 0)).Error()
}

// refusesTwoSlots unmasks a cluster that valkey-go has taken for a standalone store, as it does when CLUSTER is forbidden.
func (w *worker) refusesTwoSlots(ctx context.Context) bool {
	err := w.client.Do(ctx, w.client.B().Exists().Key(w.options.Prefix+"{a}", w.options.Prefix+"{b}").Build()).Error()
	return err != nil && strings.HasPrefix(err.Error(), "CROSSSLOT")
}

// greetNodes connects to every node, which valkey-go would leave to a call, whose timeout has no room for a handshake.
// It asks each for its eviction policy, as a cluster's may be set differently. A store may refuse to say.
func (w *worker) greetNodes(ctx context.Context) {
	var asked sync.WaitGroup
	ctx, cancel := context.WithTimeout(ctx, w.options.connectTimeout())
	defer cancel()
	for _, node := range w.client.Nodes() {
		asked.Go(func() {
			info, _ := node.Do(ctx, node.B().Info().Section("memory").Build()).ToString()
			if _, rest, ok := strings.Cut(info, "maxmemory_policy:"); ok {
				if policy, _, _ := strings.Cut(rest, "\r"); policy != "noeviction" {
					w.log.evicts(policy)
				}
			}
		})
	}
	asked.Wait()
}
