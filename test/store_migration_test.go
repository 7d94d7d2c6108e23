package test

import (
	"slices"
	"strconv"
	"testing"

	"headgate.dev/headgate/test/rig"
)

// A migration moves a slot between shards, by the steps that valkey-cli takes.
type migration struct {
	t        *testing.T
	from, to *rig.Valkey
	slot     string
	keys     []string
}

// planMigration needs a cluster whose only counters are in one slot.
func planMigration(t *testing.T, c *rig.ValkeyCluster) migration {
	t.Helper()
	i := slices.IndexFunc(c.Shards, func(v *rig.Valkey) bool { return len(keys(t, v, counterKeys)) > 0 })
	m := migration{t: t, from: c.Shards[i], to: c.Shards[(i+1)%len(c.Shards)], keys: keys(t, c.Shards[i], counterKeys)}
	slot, err := m.from.Do(t.Context(), "CLUSTER", "KEYSLOT", m.keys[0]).AsInt64()
	must(t, err)
	m.slot = strconv.FormatInt(slot, 10)
	return m
}

func (m migration) setSlot(on *rig.Valkey, state string, node *rig.Valkey) {
	m.t.Helper()
	command(m.t, on, "CLUSTER", "SETSLOT", m.slot, state, query(m.t, node, "CLUSTER", "MYID"))
}

func (m migration) begin() {
	m.setSlot(m.to, "IMPORTING", m.from)
	m.setSlot(m.from, "MIGRATING", m.to)
}

func (m migration) move(keys ...string) {
	host, port := m.to.Addr.Addr().String(), strconv.Itoa(int(m.to.Addr.Port()))
	command(m.t, m.from, append([]string{"MIGRATE", host, port, "", "0", "20000", "KEYS"}, keys...)...)
}

func (m migration) end() {
	m.setSlot(m.to, "NODE", m.to)
	m.setSlot(m.from, "NODE", m.to)
}

func TestStoreStaysInUseWhileAMigrationIsStuck(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	cluster := startShards(t, r)
	for _, shard := range cluster.Shards {
		command(t, shard, documentedUser(t)...)
	}
	f := startFleet(t, r, 1, namedPolicy("api", "Deny",
		"{name: hour, "+byKey+", fixedWindow: {limit: 4, window: 1h}}",
		"{name: day, "+byKey+", fixedWindow: {limit: 100, window: 1d}}",
	), withUser(cluster.URL, "headgate:"+secret))
	moving := check{policies: "api", key: "moving"}
	f.expect(moving, 200)
	m := planMigration(t, cluster)

	m.begin()
	f.expect(moving, 200)
	m.move(m.keys[0]) // its counters are now on two shards
	f.expect(moving, 503)
	f.expect(check{policies: "api", key: "settled"}, 200)
	m.move(m.keys[1])
	f.expect(moving, 200)
	m.setSlot(m.from, "NODE", m.to) // out of order, so that each shard points to the other
	f.expect(moving, 503)
	f.expect(check{policies: "api", key: "settled"}, 200)
	m.end()
	f.expect(moving, 200, 429)
	f[0].expectMetric(storeErrors("migration"), 2)
	f[0].awaitLog("being moved between shards")
}
