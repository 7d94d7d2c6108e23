package controllers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"

	"headgate.dev/headgate/api/v1alpha1"
)

// A trouble of the stores rewrites every policy's status, so a blip must not count and a relapse must not flap.
const (
	connectPatience = 5 * time.Second
	outagePatience  = time.Second
	outageMemory    = 5 * time.Second
	// faultMemory is how long a dropped counter or a failed expression keeps a policy Degraded.
	faultMemory = 2 * time.Minute
)

// monitor turns a replica's counters into reports. It is for one goroutine.
type monitor struct {
	stores Stores

	outageCountsAt   time.Time // unless the store is seen in use before
	outageSeenAt     time.Time
	outage           string
	drops            tally
	keysFailingSince map[string]time.Time
	activities       map[toolscache.ObjectName]*activity
}

// tally remembers when a count last grew.
type tally struct {
	count  uint64
	grewAt time.Time
}

func (t *tally) grewLately(count uint64, now time.Time) bool {
	if count > t.count {
		t.count, t.grewAt = count, now
	}
	return now.Sub(t.grewAt) < faultMemory
}

func (m *monitor) report(s *snapshot, now time.Time) report {
	m.observe(s, now)
	r := report{Troubles: m.storeTroubles(now), PolicyTroubles: m.policyTroubles(), Requests: m.unwrittenRequests(s)}
	r.KeyFailures, r.InMemory = m.keyFailures(s, now), m.stores.InMemory()
	r.Revision, r.Rejected = inForce(s)
	return r
}

func (m *monitor) storeTroubles(now time.Time) (troubles []trouble) {
	switch err := m.stores.Err(); {
	case err == nil:
		m.outageCountsAt = now.Add(sampleInterval + outagePatience)
	case m.outageCountsAt.IsZero():
		m.outageCountsAt = now.Add(connectPatience)
	case !now.Before(m.outageCountsAt):
		m.outage, m.outageSeenAt = err.Error(), now
	}
	if now.Sub(m.outageSeenAt) < outageMemory {
		troubles = append(troubles, trouble{Reason: v1alpha1.ReasonStoreUnreachable, Message: fmt.Sprintf("The shared store is out of use: %s.", m.outage)})
	}
	if m.drops.grewLately(m.stores.Dropped(), now) {
		troubles = append(troubles, trouble{Reason: v1alpha1.ReasonPartitionCap, Message: "Counters in use are being dropped at --max-partitions, and start again unused."})
	}
	return troubles
}

func (m *monitor) observe(s *snapshot, now time.Time) {
	if m.activities == nil {
		m.activities = map[toolscache.ObjectName]*activity{}
	}
	maps.DeleteFunc(m.activities, func(name toolscache.ObjectName, _ *activity) bool {
		return s.entries[name] == nil || s.entries[name].inForce == nil
	})
	for name, e := range s.entries {
		if e.inForce == nil {
			continue
		}
		if m.activities[name] == nil {
			m.activities[name] = &activity{uid: e.object.UID, version: e.inForce}
		}
		m.activities[name].observe(e, now)
	}
}

func (m *monitor) policyTroubles() map[types.UID]trouble {
	var failing []*activity
	for _, a := range m.activities {
		if a.failing != "" {
			failing = append(failing, a)
		}
	}
	slices.SortFunc(failing, func(a, b *activity) int { return cmp.Compare(a.uid, b.uid) })
	return listed(failing, func(a *activity) (types.UID, trouble) {
		return a.uid, trouble{Reason: v1alpha1.ReasonExpressionErrors, Message: a.failing, Generation: a.version.generation}
	})
}

// unwrittenRequests lists first the policies that have never shown a request. With many policies it
// lets each fall further behind, so that all together cause about one write a second at most.
func (m *monitor) unwrittenRequests(s *snapshot) map[types.UID]int64 {
	interval := max(minRequestInterval, time.Duration(len(s.entries))*time.Second)
	var first, later []*activity
	for name, a := range m.activities {
		switch written := s.entries[name].object.Status.LastRequestTime; {
		case a.reachedAt.IsZero():
		case written == nil:
			first = append(first, a)
		case a.reachedAt.Sub(written.Time) >= interval:
			later = append(later, a)
		}
	}
	return listed(append(first, later...), func(a *activity) (types.UID, int64) { return a.uid, a.reachedAt.Unix() })
}

// inForce lists first the rejections that status does not show. If they alone are too many, it vouches for nothing.
func inForce(s *snapshot) (revision int64, rejected map[types.UID]int64) {
	var news, known []*entry
	for _, e := range s.entries {
		switch {
		case e.valid():
		case e.written(v1alpha1.ConditionAccepted).Status == metav1.ConditionFalse:
			known = append(known, e)
		default:
			news = append(news, e)
		}
	}
	if len(news) <= maxListed {
		revision = s.revision
	}
	byUID := func(a, b *entry) int { return cmp.Compare(a.object.UID, b.object.UID) }
	slices.SortFunc(news, byUID)
	slices.SortFunc(known, byUID)
	return revision, listed(append(news, known...), func(e *entry) (types.UID, int64) { return e.object.UID, e.object.Generation })
}

func listed[T, V any](items []T, describe func(T) (types.UID, V)) map[types.UID]V {
	list := map[types.UID]V{}
	for _, item := range items[:min(len(items), maxListed)] {
		uid, value := describe(item)
		list[uid] = value
	}
	return list
}
