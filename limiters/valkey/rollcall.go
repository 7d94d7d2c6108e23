package valkey

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	rollCallInterval = 500 * time.Millisecond
	// rollLifetime is how long a process's answer holds.
	rollLifetime = 4 * rollCallInterval
)

// roll counts the processes that use the store. A process that has just started
// or is deciding keeps the roll in the store; an idle one answers only if it is there.
type roll struct {
	key, id string
	busy    bool
	// counts has the last few, newest first. Their largest stands, as a roll that has just been begun lacks the others.
	counts [4]int64
}

func (w *worker) callRoll(ctx context.Context) error {
	r, state := &w.roll, "idle"
	if r.busy || r.counts[0] == 0 {
		state = "busy"
	}
	lifetime := strconv.FormatInt(rollLifetime.Milliseconds(), 10)
	count, err := rollCallScript.Exec(ctx, w.client, []string{r.key}, []string{r.id, state, lifetime}).AsInt64()
	if err != nil && strings.Contains(err.Error(), "WRONGTYPE") {
		w.store.count(CauseUnreadable)
		w.log.unreadable(r.key)
		return nil
	}
	if r.busy = false; count > 0 {
		copy(r.counts[1:], r.counts[:])
		r.counts[0] = count
		w.store.replicas.Store(slices.Max(r.counts[:]))
	}
	return err
}
