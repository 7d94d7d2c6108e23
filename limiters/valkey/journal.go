package valkey

import (
	"log/slog"
	"strings"
	"sync"
	"time"

	valkeygo "github.com/valkey-io/valkey-go"
)

// repeatInterval is how soon the same trouble is logged again.
const repeatInterval = 10 * time.Second

// journal logs the store's troubles, without letting one that lasts or recurs flood the log.
type journal struct {
	log      *slog.Logger
	last     map[Cause]time.Time
	saidUp   bool
	eviction sync.Once
}

func (j *journal) due(cause Cause) bool {
	if last, ok := j.last[cause]; ok && time.Since(last) < repeatInterval {
		return false
	}
	if j.last == nil {
		j.last = map[Cause]time.Time{}
	}
	j.last[cause] = time.Now()
	return true
}

func (j *journal) failed(cause Cause, detail string) {
	if j.due(cause) {
		j.saidUp = false
		j.log.Error(explanations[cause], "cause", cause, "error", detail)
	}
}

func (j *journal) recovered(mode valkeygo.ClientMode) {
	if !j.saidUp {
		j.saidUp = true
		j.log.Info("connected to the store", "mode", mode)
	}
}

func (j *journal) unreadable(key string) {
	if j.due(CauseUnreadable) {
		j.log.Error(explanations[CauseUnreadable]+"; it is left as it is, so delete it if no newer version wrote it",
			"cause", CauseUnreadable, "key", strings.Clone(key))
	}
}

func (j *journal) migrating() {
	if j.due(CauseMigration) {
		j.log.Warn(explanations[CauseMigration], "cause", CauseMigration)
	}
}

func (j *journal) evicts(policy string) {
	j.eviction.Do(func() {
		j.log.Warn("the store's eviction policy may drop live counters, and so free their clients; set maxmemory-policy to noeviction",
			"maxmemory-policy", policy)
	})
}
