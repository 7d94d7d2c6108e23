package valkey

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"headgate.dev/headgate/limiters"
	"headgate.dev/headgate/test/rig"
)

// The script writes counters together where it can, so this has runs of each kind of write, and the longest that there can be.
func TestTheLargestRequestReachesAClustersReplica(t *testing.T) {
	ctx := t.Context()
	serversMu.Lock()
	shards, err := servers.StartValkeyCluster(ctx, 1, rig.ValkeyOptions{})
	var replica *rig.Valkey
	if err == nil {
		replica, err = shards.AddReplica(ctx, shards.Shards[0])
	}
	serversMu.Unlock()
	check(t, err)
	primary, site := shards.Shards[0], newSite(t, shards.URL, shards.Client)
	check(t, replica.Do(ctx, "READONLY").Error())

	claims := make([]limiters.Claim, maxClaims)
	windowOf := func(i int) time.Duration { return time.Duration(1+i/1500) * time.Hour }
	for i := range claims {
		claims[i] = claim(limiters.MustRule(fmt.Sprint(i), limiters.FixedWindow{Limit: 2, Window: windowOf(i)}), "ada", 1)
	}
	c := newCaller(t, site.open())
	c.ask(true, claims...) // sets the expiry
	c.ask(true, claims...) // keeps it
	for _, refused := range c.ask(false, claims...) {
		equal(t, "remaining", refused.Remaining, 0)
	}

	last := site.key(claims[maxClaims-1])
	eventually(t, "the replica has the last charge", func() bool {
		copied, _ := replica.Do(ctx, "GET", last).ToString()
		return copied == must(primary.Do(ctx, "GET", last).ToString())
	})
	for i := 0; i < len(claims); i += 31 {
		key := site.key(claims[i])
		equal(t, "the replica's value", must(replica.Do(ctx, "GET", key).ToString()), must(primary.Do(ctx, "GET", key).ToString()))
		left := time.Duration(must(replica.Do(ctx, "PTTL", key).ToInt64())) * time.Millisecond
		equal(t, "the replica's expiry", left.Round(time.Hour), windowOf(i))
	}
	commands := must(primary.Do(ctx, "COMMAND", "LIST", "FILTERBY", "PATTERN", "msetex").ToArray())
	hasIt := len(commands) > 0 && strings.Contains(must(primary.Do(ctx, "INFO", "server").ToString()), "valkey_version")
	equal(t, "MSETEX was used", strings.Contains(must(primary.Do(ctx, "INFO", "commandstats").ToString()), "cmdstat_msetex"), hasIt)
}
