package valkey

import (
	"context"
	"time"

	valkeygo "github.com/valkey-io/valkey-go"

	"headgate.dev/headgate/limiters"
)

// While a slot moves, a call whose keys are not all on one side is turned away unrun. It is
// sent again this often, at this interval, as all other requests are waiting meanwhile.
const (
	migrationTries = 10
	migrationPause = 2 * time.Millisecond
)

// plan is a batch as calls. On a cluster, a call has only one partition.
type plan struct {
	prefix    string
	isCluster bool
	// skew is how far the store's clock was ahead of this one, when that last mattered.
	skew time.Duration

	unanswered []*call
	spare      []*call
	open       map[limiters.ID]*call
	commands   []valkeygo.Completed
}

// make puts the settlements first, so that the requests find those permits free.
func (p *plan) make(b *batch) {
	if p.open == nil {
		p.open = map[limiters.ID]*call{}
	}
	for i := range b.settlements {
		p.add(modeSettle, b.settlements[i].partition, func(c *call) bool { return c.addSettlement(p.prefix, &b.settlements[i]) })
	}
	clear(p.open)
	for _, r := range b.requests {
		p.add(modeDecide, r.claims[0].Partition, func(c *call) bool { return c.addRequest(p.prefix, r) })
	}
	clear(p.open)
	clear(b.requests)
}

func (p *plan) add(mode string, partition limiters.ID, addTo func(*call) bool) {
	if !p.isCluster {
		partition = limiters.ID{}
	}
	if c := p.open[partition]; c != nil && addTo(c) {
		return
	}
	var c *call
	if last := len(p.spare) - 1; last >= 0 {
		c, p.spare = p.spare[last], p.spare[:last]
	} else {
		c = new(call)
	}
	c.reset(mode)
	addTo(c)
	p.open[partition], p.unanswered = c, append(p.unanswered, c)
}

// learnTime reports whether the script did nothing but give its time, as a quota's periods were for another.
func (p *plan) learnTime(result valkeygo.ValkeyResult) bool {
	parts, _ := result.ToArray()
	if len(parts) != 1 {
		return false
	}
	now, err := parts[0].ToInt64()
	p.skew = time.Until(time.UnixMicro(now))
	return err == nil
}

// unsure returns what the unanswered calls may or may not have settled, and a release for each lease that they may have taken.
func (p *plan) unsure() (settlements []settlement) {
	for _, c := range p.unanswered {
		settlements = append(settlements, c.settlements...)
		for _, r := range c.requests {
			for i := range r.claims {
				if r.op == limiters.Take {
					settlements = append(settlements, newSettlement(limiters.Refund, &r.claims[i]))
				}
			}
		}
	}
	return settlements
}

// failAll answers the unanswered calls. It does not use them again, as the client may still be reading them.
func (p *plan) failAll(err error) {
	for _, c := range p.unanswered {
		c.answer(err)
	}
	p.unanswered = nil
}

func (c *call) firstPartition() limiters.ID {
	if len(c.requests) > 0 {
		return c.requests[0].claims[0].Partition
	}
	return c.settlements[0].partition
}

// answer hands the call's requests back, with err if it is not nil.
func (c *call) answer(err error) {
	for _, r := range c.requests {
		if err != nil {
			r.err = err
		}
		for i := 0; r.err != nil && i < len(r.claims); i++ {
			r.claims[i].Charged = false
		}
		r.done <- struct{}{}
	}
}

// sendBatch sends the next batch. If it fails, the plan has the calls that were not answered.
func (w *worker) sendBatch(ctx context.Context) (failure error) {
	w.store.take(&w.batch)
	w.roll.busy = w.roll.busy || len(w.batch.requests) > 0
	p := &w.plan
	p.make(&w.batch)
	if len(p.unanswered) > 0 {
		defer w.store.noteRoundTrip(time.Now())
	}
	for try := 1; len(p.unanswered) > 0 && failure == nil; try++ {
		if try > 2 { // the second may be only for the script's source
			time.Sleep(migrationPause)
		}
		p.commands = p.commands[:0]
		for _, c := range p.unanswered {
			p.commands = append(p.commands, c.command(w.client.B(), w.store.script, p.skew))
		}
		calls := p.unanswered
		p.unanswered = calls[:0]
		for i, result := range w.client.DoMulti(ctx, p.commands...) {
			answered, err := w.receive(calls[i], result, try)
			if answered {
				p.spare = append(p.spare, calls[i])
			} else {
				p.unanswered = append(p.unanswered, calls[i])
			}
			if err != nil && failure == nil {
				failure, w.failedPartition = err, calls[i].firstPartition()
			}
		}
	}
	return failure
}

// receive handles a call's result. If it neither answers nor fails, the store did not run the call.
func (w *worker) receive(c *call, result valkeygo.ValkeyResult, try int) (answered bool, failure error) {
	failure = result.Error()
	refusal, _ := valkeygo.IsValkeyErr(failure)
	switch {
	case failure == nil && w.plan.learnTime(result):
		return false, nil
	case failure == nil:
		unreadable, err := c.finish(result)
		if err != nil {
			return false, err
		}
		if unreadable != "" {
			w.store.count(CauseUnreadable)
			w.log.unreadable(unreadable)
		}
		c.answer(nil)
		return true, nil
	case refusal != nil && refusal.IsNoScript() && !c.withSource:
		c.withSource = true
		return false, nil
	case w.plan.isCluster && isMigration(refusal) && try < migrationTries:
		return false, nil
	case w.plan.isCluster && isMigration(refusal):
		w.store.count(CauseMigration)
		w.log.migrating()
		c.answer(errMigration)
		w.store.settleLater(c.settlements)
		return true, nil
	}
	return false, failure
}

// isMigration includes redirections, which valkey-go returns only when shards keep pointing at each other.
func isMigration(refusal *valkeygo.ValkeyError) bool {
	if refusal == nil {
		return false
	}
	_, moved := refusal.IsMoved()
	_, asked := refusal.IsAsk()
	return moved || asked || refusal.IsTryAgain()
}
