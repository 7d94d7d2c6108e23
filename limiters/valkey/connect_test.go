package valkey

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"headgate.dev/headgate/limiters"
	"headgate.dev/headgate/test/rig"
)

// slowToConnect returns a port that leads to server, and holds up each new connection.
func slowToConnect(t *testing.T, server *rig.Valkey, delay time.Duration) (port int) {
	t.Helper()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		time.Sleep(delay)
		if upstream, err := net.Dial("tcp", server.Addr.String()); err == nil {
			defer upstream.Close()
			go func() { _, _ = io.Copy(client, upstream) }()
			_, _ = io.Copy(upstream, client)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// Otherwise each first call to a shard would time out, and the new client after it would fare no better.
func TestAShardsHandshakeMayTakeLongerThanACall(t *testing.T) {
	t.Parallel()
	const timeout = time.Millisecond
	shard := must(rig.ForTest(t).StartValkeyCluster(t.Context(), 1, rig.ValkeyOptions{})).Shards[0]
	port := fmt.Sprint(slowToConnect(t, shard, 50*timeout))
	check(t, shard.Do(t.Context(), "CONFIG", "SET", "cluster-announce-port", port, "maxmemory-policy", "allkeys-lru").Error())

	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	store := must(New(Options{URL: shard.URL, Timeout: timeout, Log: slog.New(slog.NewTextHandler(log, nil))}))
	defer store.Close()
	eventually(t, "the shard has answered its greeting", func() bool {
		return strings.Contains(string(must(os.ReadFile(log.Name()))), "allkeys-lru")
	})
}

// Operators point Sentinels at a new primary in this way, and the old one goes on taking writes.
func TestAChangeOfPrimaryIsFollowedWithoutAnAnnouncement(t *testing.T) {
	t.Parallel()
	s := must(rig.ForTest(t).StartValkeySentinels(t.Context(), 1, rig.ValkeyOptions{}))
	sentinel := func(args ...string) {
		check(t, s.Sentinels[0].Do(t.Context(), append([]string{"SENTINEL"}, args...)...).Error())
	}
	sentinel("SET", rig.MasterSet, "down-after-milliseconds", "60000")
	site := newSite(t, s.URL, s.Replica.Client)
	store := site.open()

	check(t, s.Replica.Do(t.Context(), "REPLICAOF", "NO", "ONE").Error())
	sentinel("REMOVE", rig.MasterSet)
	sentinel("MONITOR", rig.MasterSet, s.Replica.Addr.Addr().String(), fmt.Sprint(s.Replica.Addr.Port()), "1")

	c := claim(perHour("moved", 1<<20), "", 1)
	eventually(t, "charges reach the new primary", func() bool {
		_, _ = store.Do(t.Context(), limiters.Take, []limiters.Claim{c}) // one may fail as the connection changes
		return must(site.do("EXISTS", site.key(c)).AsBool())
	})
}
