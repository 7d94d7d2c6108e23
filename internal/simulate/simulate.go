// Package simulate replays an access log through the server's own engine, on a virtual clock.
package simulate

import (
	"io"
	"time"

	"go4.org/netipx"

	"headgate.dev/headgate/internal/accesslog"
	"headgate.dev/headgate/internal/policy"
)

// Options says what to simulate. All but TrustedProxies must be set.
type Options struct {
	// Policies all apply to every request. They are used up: no other engine may have them.
	Policies []*policy.Policy

	// These are as in the server.
	RootNamespace             string
	TrustedProxies            *netipx.IPSet
	MaxPartitions, MaxWaiters int

	// Timeout is Envoy's for a check, and RenewEvery how often it renews a long request's leases.
	Timeout, RenewEvery time.Duration

	// Reorder is how many requests are held back, to be replayed in the order in which they began.
	Reorder int
	// Top is how many of the partitions that were refused most are reported.
	Top int
}

// Run replays a log. Its memory does not grow with the log's length.
func Run(log io.Reader, options Options) (*Report, error) {
	counts := newTally()
	r := newReplay(options, counts.add)
	stats, err := r.play(log)
	if err != nil {
		return nil, err
	}
	report := counts.report(options.Top)
	report.Log = LogStats{Stats: stats, Late: r.late}
	report.Warnings = r.warnings(report)
	return report, nil
}

// play returns once every request of the log has been decided.
func (r *replay) play(log io.Reader) (accesslog.Stats, error) {
	reader, err := accesslog.NewReader(log)
	if err != nil {
		return accesslog.Stats{}, err
	}
	f := newFeed(reader, r.options.Reorder)
	go f.run()
	for batch := range f.batches {
		for i := range batch {
			r.arrive(&batch[i])
		}
		clear(batch)
		f.spare <- batch[:0]
	}
	r.finish()
	r.seen = f.seen
	return reader.Stats, f.err
}
