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

// probeInterval is the least time between tries to reach the store. So a connection that has lasted is replaced at once.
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
	// failedPartition is on the shard that failed last, which a probe must reach.
	failedPartition limiters.ID
	// lastNodes has the addresses in the cluster, as the last client knew them.
	lastNodes []string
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
		nextTry := time.After(probeInterval)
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
			case <-nextTry:
			}
		}
	}
	w.takeOutOfUse(limiters.ErrClosed)
	w.leave()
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

func (w *worker) fail(err error) {
	cause := causeOf(err)
	w.store.count(cause)
	w.takeOutOfUse(cause.err())
	w.log.failed(cause, w.redact(err))
	w.disconnect()
}

// takeOutOfUse answers the batch that failed last of all, so that none of its callers can send another request to the same end.
func (w *worker) takeOutOfUse(err error) {
	w.store.setDown(err, w.plan.unsure())
	w.plan.failAll(err)
	w.markTried()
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
	for range maxBacklog / maxBatch {
		if w.inTime(w.sendBatch) != nil {
			return
		}
		if len(w.batch.settlements) < maxBatch {
			break
		}
	}
	_ = w.inTime(func(ctx context.Context) error {
		return w.client.Do(ctx, w.client.B().Zrem().Key(w.roll.key).Member(w.roll.id).Build()).Error()
	})
}
