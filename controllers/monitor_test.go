package controllers

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/policy"
)

const failingCost = `costExpression: 'int(request.headers["absent"])'`

// monitored is a bench with a monitor, on a clock that the test moves.
type monitored struct {
	*bench
	stores  fakeStores
	monitor monitor
	now     time.Time
}

func newMonitored(t *testing.T) *monitored {
	m := &monitored{bench: newBench(t), now: time.Unix(1e9, 0)}
	m.monitor.stores = &m.stores
	return m
}

func (m *monitored) request(name string) {
	check := policy.Check{Request: policy.Request{Context: []policy.Field{{Name: "policy", Value: name}}}}
	must(m.t, m.engine.Decide(m.t.Context(), &check))
}

func (m *monitored) reportAfter(d time.Duration) report {
	m.now = m.now.Add(d)
	return m.monitor.report(m.published.Load(), m.now)
}

func (m *monitored) expectHealth(after time.Duration, reason string, inMessage ...string) {
	m.t.Helper()
	got := degraded(m.entry("api"), []replica{{report: new(m.reportAfter(after))}}, attachment{})
	if got.Reason != reason || (got.Status == metav1.ConditionFalse) != (reason == v1alpha1.ReasonHealthy) || !containsAll(got.Message, inMessage...) {
		m.t.Errorf("got %+v, want %s and %q", got, reason, inMessage)
	}
}

func TestABlipOfTheStoreIsNotReported(t *testing.T) {
	m := newMonitored(t)
	m.update(m.object("api", 1, validSpec))
	m.stores.fail("not connected yet")
	m.expectHealth(0, v1alpha1.ReasonHealthy)
	m.expectHealth(connectPatience-1, v1alpha1.ReasonHealthy)
	m.stores.err.Store(nil)
	m.expectHealth(sampleInterval, v1alpha1.ReasonHealthy)

	m.stores.fail("timed out")
	m.expectHealth(sampleInterval, v1alpha1.ReasonHealthy)
	m.expectHealth(outagePatience, v1alpha1.ReasonStoreUnreachable, "timed out", "its share")
	m.stores.err.Store(nil)
	m.expectHealth(outageMemory-1, v1alpha1.ReasonStoreUnreachable)
	m.expectHealth(1, v1alpha1.ReasonHealthy)
}

func TestFaultsClearWithTimeOrWithAnEdit(t *testing.T) {
	m := newMonitored(t)
	m.update(m.object("api", 1, windowWith(failingCost)))
	m.request("api")
	m.expectHealth(0, v1alpha1.ReasonExpressionErrors, `the limit "l"`)
	m.stores.dropped.Add(1)
	m.expectHealth(faultMemory/2, v1alpha1.ReasonPartitionCap, "--max-partitions", `the limit "l"`)
	m.expectHealth(faultMemory-1, v1alpha1.ReasonPartitionCap)
	m.expectHealth(1, v1alpha1.ReasonHealthy)

	m.request("api")
	m.expectHealth(0, v1alpha1.ReasonExpressionErrors)
	m.request("api")
	m.update(m.object("api", 2, `exempt: [{cel: 'int(request.path) > 0'}], `+validSpec))
	m.expectHealth(0, v1alpha1.ReasonHealthy)
	m.request("api")
	m.expectHealth(0, v1alpha1.ReasonExpressionErrors, "an exemption")
}

func TestRequestsAreReportedWhileStatusIsBehind(t *testing.T) {
	m := newMonitored(t)
	object := m.object("api", 1, "exempt: [{cel: 'true'}], "+validSpec)
	m.update(object)
	expectWrite := func(after time.Duration, want bool) {
		t.Helper()
		r, written := m.reportAfter(after), object.Status.LastRequestTime
		next := lastRequest(m.entry("api"), []replica{{report: &r}})
		if (len(r.Requests) > 0) != want || next.Equal(written) == want || want && !next.Time.Equal(m.now) {
			t.Fatalf("reported %v, and status went from %v to %v; want a write: %t", r.Requests, written, next, want)
		}
		object.Status.LastRequestTime = next
		m.update(object)
	}
	expectWrite(0, false)
	m.request("api")
	expectWrite(time.Second, true)
	m.request("api")
	expectWrite(minRequestInterval-time.Second, false)
	expectWrite(time.Hour, false)
	m.request("api")
	expectWrite(time.Second, true)
}

func TestAReportIsBounded(t *testing.T) {
	m := newMonitored(t)
	failing := fmt.Sprintf("limits: [{name: %s, fixedWindow: {limit: 1, window: 1s}, %s}]", strings.Repeat("l", v1alpha1.MaxNameLength), failingCost)
	var objects []any
	for i := range 2 * maxListed {
		valid, invalid := m.object(fmt.Sprint("valid", i), 1, failing), m.object(fmt.Sprint("invalid", i), 1, "limits: []")
		valid.UID, invalid.UID = uuid.NewUUID(), uuid.NewUUID()
		objects = append(objects, valid, invalid)
	}
	m.list(objects...)
	for i := range 2 * maxListed {
		m.request(fmt.Sprint("valid", i))
	}
	r := m.reportAfter(0)
	for i := range maxListed {
		r.KeyFailures[keySetID(parseSpec(t, fmt.Sprintf("jwt: {jwksURI: u%d}", i)))] = abridge(strings.Repeat("c", 999), maxCauseLength)
	}
	text, err := json.Marshal(r)
	must(t, err)
	if len(text) > 150_000 || len(r.Requests) != maxListed || len(r.PolicyTroubles) != maxListed || len(r.Rejected) != maxListed {
		t.Errorf("%d bytes, with %d requests, %d troubles and %d rejections", len(text), len(r.Requests), len(r.PolicyTroubles), len(r.Rejected))
	}
	if r.Revision != 0 {
		t.Errorf("it vouches for revision %d, but leaves out rejections that the leader may not share", r.Revision)
	}
}
