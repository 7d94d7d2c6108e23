package test

import (
	"cmp"
	"flag"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"headgate.dev/headgate/limiters/valkey"
	"headgate.dev/headgate/test/rig"
)

var printFailureTable = flag.Bool("failure-table", false, "run TestStoreFailures with the default --store-timeout, and print its figures")

var storeFailures = []struct {
	name string
	// mostExtra bounds the admissions beyond the limit. 0 also means that the store is never out of use.
	mostExtra int
	timeout   string
	run       func(*drill)
}{
	{"Killed, and restarted with its append-only file", allShares, "", killed},
	{"Frozen with SIGSTOP", allShares, shortStoreTimeout, frozen},
	{"Restarted at once, empty", allShares + drillLimit, "", restartedEmpty},
	{"`SCRIPT FLUSH`", 0, "", scriptsFlushed},
	{"Out of memory", allShares, "", outOfMemory},
	{"Demoted to a replica, its sockets open", allShares, "", demoted},
	{"Sentinel failover", allShares + drillLimit, "", sentinelFailover},
	{"Cluster failover", allShares + drillLimit, "", clusterFailover},
	{"Slot migration", 0, "", slotMigration},
}

// This is not parallel, as it keeps a small machine busy.
func TestStoreFailures(t *testing.T) {
	table := "| Failure | Recovery | Extra admissions | Slowest check |\n|---|--:|--:|--:|\n"
	for _, failure := range storeFailures {
		t.Run(failure.name, func(t *testing.T) {
			d := &drill{t: t, rig: newRig(t), flags: []string{cmp.Or(failure.timeout, patientStore)}}
			if *printFailureTable {
				d.flags = []string{"--store-timeout=" + valkey.DefaultTimeout.String()}
			}
			defer d.stop()
			failure.run(d)
			d.finish()
			extra, recovery := d.admitted-drillLimit, milliseconds(d.recovery)
			if extra < 0 || extra > failure.mostExtra {
				t.Errorf("%d were admitted beyond the limit, want 0 to %d", extra, failure.mostExtra)
			}
			if failure.mostExtra == 0 {
				d.expectNoFallback()
				recovery = "no outage"
			}
			table += fmt.Sprintf("| %s | %s | %d | %s |\n", failure.name, recovery, extra, milliseconds(d.slowest))
		})
	}
	if *printFailureTable {
		fmt.Print(table)
	}
}

func milliseconds(d time.Duration) string { return fmt.Sprint(d.Milliseconds(), " ms") }

// loadStandalone starts a store, the fleet and the load.
func (d *drill) loadStandalone(args ...string) *rig.Valkey {
	v := startValkey(d.t, d.rig, args...)
	d.serve(v.URL)
	d.load()
	return v
}

func killed(d *drill) {
	v := d.loadStandalone("--appendonly", "yes")
	v.Kill()
	d.awaitOutage("connection")
	must(d.t, v.Restart(d.t.Context()))
	d.storeIsBack()
}

func frozen(d *drill) {
	v := d.loadStandalone()
	must(d.t, v.Signal(syscall.SIGSTOP))
	d.awaitOutage("timeout")
	must(d.t, v.Signal(syscall.SIGCONT))
	d.storeIsBack()
}

func restartedEmpty(d *drill) {
	must(d.t, d.loadStandalone().Restart(d.t.Context()))
	d.storeIsBack()
}

func scriptsFlushed(d *drill) {
	v := d.loadStandalone()
	for range 5 {
		command(d.t, v, "SCRIPT", "FLUSH")
		d.awaitTraffic()
	}
}

func outOfMemory(d *drill) {
	v := d.loadStandalone()
	command(d.t, v, "CONFIG", "SET", "maxmemory", "1")
	d.awaitOutage("out_of_memory")
	command(d.t, v, "CONFIG", "SET", "maxmemory", "0")
	d.storeIsBack()
}

func demoted(d *drill) {
	silent, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(rig.Loopback(0))) // a primary that never replaces the data
	must(d.t, err)
	defer silent.Close()
	v := d.loadStandalone()
	command(d.t, v, "REPLICAOF", "127.0.0.1", strconv.Itoa(silent.Addr().(*net.TCPAddr).Port))
	d.awaitOutage("read_only")
	command(d.t, v, "REPLICAOF", "NO", "ONE")
	d.storeIsBack()
}

func sentinelFailover(d *drill) {
	s, err := d.rig.StartValkeySentinels(d.t.Context(), 3, rig.ValkeyOptions{})
	must(d.t, err)
	d.serve(s.URL)
	d.load()
	s.Primary.Kill()
	// Sentinels that split the vote try again after ten seconds.
	within(d.t, 4*patience, "the replica is promoted", func() bool {
		info, _ := s.Replica.Do(d.t.Context(), "INFO", "replication").ToString() // a promotion closes the connection
		return strings.Contains(info, "role:master")
	})
	d.storeIsBack()
}

// clusterFailover loses the one node that the URL names.
func clusterFailover(d *drill) {
	cluster := startShards(d.t, d.rig)
	replica, err := cluster.AddReplica(d.t.Context(), cluster.Shards[0])
	must(d.t, err)
	d.serve(cluster.URL)
	d.load()
	cluster.Shards[0].Kill()
	d.awaitOutage("connection")
	command(d.t, replica, "CLUSTER", "FAILOVER", "TAKEOVER")
	d.storeIsBack()
}

func slotMigration(d *drill) {
	cluster := startShards(d.t, d.rig)
	d.serve(cluster.URL)
	m := planMigration(d.t, cluster)
	d.load()
	m.begin()
	d.awaitTraffic()
	m.move(m.keys...)
	d.awaitTraffic()
	m.end()
	d.awaitTraffic()
}
