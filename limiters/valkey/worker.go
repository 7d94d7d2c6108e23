package valkey

import (
	"context"
	"crypto/rand"
	"runtime"
	"strings"
	"sync"
	"time"

	valkeygo "github.com/valkey-io/valkey-go"

	"headgate.dev/headgate/limiters"
)

// probeInterval is the pause between tries to reach a store that has failed.
const probeInterval = 200 * time.Millisecond

// worker is the one goroutine that talks to the store.
type worker struct {
	store   *Store
	options *Options
	client  valkeygo.Client // nil while the store is out of use
	secrets []string        // that the client was given

	batch batch
	plan  plan
	roll  roll
	log   journal
	// failedKey is on the shard that failed last, which a probe must reach.
	failedKey string
	markTried func()
}

func newWorker(s *Store) *worker {
	return &worker{
		store: s, options: &s.options,
		plan:      plan{prefix: s.options.Prefix},
		roll:      roll{key: s.options.Prefix + "{replicas}", id: rand.Text()},
		log:       journal{log: s.options.Log},
		markTried: sync.OnceFunc(func() { close(s.tried) }),
	}
}

func (w *worker) run(ctx context.Context) {
	defer close(w.store.stopped)
	for ctx.Err() == nil {
		err := w.connect(ctx)
		if err == nil {
			w.store.setUp(w.plan.isCluster)
			w.log.recovered(w.client.Mode())
			w.markTried()
			err = w.serve(ctx)
		}
		if err != nil && ctx.Err() == nil {
			w.fail(err)
			select {
			case <-ctx.Done():
			case <-time.After(probeInterval):
			}
		}
	}
	w.store.setDown(limiters.ErrClosed, nil)
	w.markTried()
	w.leave()
}

// connect makes a new client, which finds the primary and reads the secrets afresh, and probes the store with it.
func (w *worker) connect(ctx context.Context) error {
	option, err := w.options.clientOption()
	if err != nil {
		return err
	}
	w.secrets = []string{option.Password, option.Sentinel.Password}
	client, err := valkeygo.NewClient(option)
	if err != nil {
		return err
	}
	w.client, w.plan.isCluster = client, client.Mode() == valkeygo.ClientModeCluster
	ctx, cancel := context.WithTimeout(ctx, w.options.connectTimeout())
	defer cancel()
	w.checkEviction(ctx)
	// With no claims the script changes nothing, but fails as a real call would.
	probe := w.store.script.command(client.B(), true, []string{w.probeKey()}, modeSettle, probeRule, "\x01\x00", "")
	if err := client.Do(ctx, probe).Error(); err != nil {
		return err
	}
	return w.callRoll(ctx)
}

// probeRule is a rule whose numbers are all zero.
var probeRule = string(appendRule(nil, limiters.Shape{Kind: limiters.KindFixedWindow}, 0))

// probeKey is a key that does not exist, on the shard that failed.
func (w *worker) probeKey() string {
	tag, _, _ := strings.Cut(strings.TrimPrefix(w.failedKey, w.options.Prefix+"{"), "}")
	return w.options.Prefix + "{" + tag + "}probe"
}

// checkEviction asks every node, as a cluster's may be set differently. A store may refuse to say.
func (w *worker) checkEviction(ctx context.Context) {
	var asked sync.WaitGroup
	// A node that is down must not use up the probe's time.
	ctx, cancel := context.WithTimeout(ctx, w.options.Timeout)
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

// serve sends batches until one fails or ctx ends.
func (w *worker) serve(ctx context.Context) error {
	rollCalls := time.NewTicker(rollCallInterval)
	defer rollCalls.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-rollCalls.C:
			err = w.inTime(w.callRoll)
		case <-w.store.wake:
			// Requests that are ready to run join this batch. If there are none, this costs nothing.
			runtime.Gosched()
			err = w.inTime(w.sendBatch)
		}
		if err != nil {
			return err
		}
	}
}

func (w *worker) inTime(work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), w.options.Timeout)
	defer cancel()
	return work(ctx)
}

// fail takes the store out of use, and then answers the batch that failed, so that
// none of its callers can send another request to the same end.
func (w *worker) fail(err error) {
	cause := causeOf(err)
	w.store.count(cause)
	w.store.setDown(cause.err(), w.plan.unsure())
	w.plan.failAll(cause.err())
	w.markTried()
	w.log.failed(cause, w.redact(err))
	if w.client != nil {
		go w.client.Close() // it waits for a store that may be frozen
		w.client = nil
	}
}

// redact is needed since a server that does not know a command repeats its arguments.
func (w *worker) redact(err error) string {
	text := err.Error()
	text, _, _ = strings.Cut(text, ", with args beginning with") // which may be cut in mid-password
	for _, secret := range w.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "(secret)")
		}
	}
	return text
}

// leave sends the last releases, and takes this process off the roll. They expire anyway if it cannot.
func (w *worker) leave() {
	if w.client == nil {
		return
	}
	defer w.client.Close()
	w.plan.failAll(limiters.ErrClosed)
	_ = w.inTime(func(ctx context.Context) error {
		if err := w.sendBatch(ctx); err != nil {
			return err
		}
		return w.client.Do(ctx, w.client.B().Zrem().Key(w.roll.key).Member(w.roll.id).Build()).Error()
	})
}
