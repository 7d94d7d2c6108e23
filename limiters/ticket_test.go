package limiters_test

import (
	"encoding/base64"
	"testing"
	"time"

	"headgate.dev/headgate/limiters"
)

var timedSlot = limiters.Concurrency{Limit: 1, LeaseTimeout: 10 * second, Queue: roomy}

func ticketOf(claims []limiters.Claim) string { return string(limiters.AppendTicket(nil, claims)) }

func (r *rig) renew(ticket string) {
	equal(r.t, "Renew", r.Renew(r.t.Context(), must(limiters.ParseTicket(ticket))), nil)
}

func (r *rig) release(ticket string) { r.refund(must(limiters.ParseTicket(ticket))) }

func TestLeaseTimesOutUnlessRenewed(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		rule, lease := r.spent("", timedSlot)
		w := r.wait(claim(rule, 0, 1))
		for range 3 {
			pass(10*second - 1)
			r.renew(ticketOf(lease))
		}
		pass(10*second - 1)
		w.is(t, waiting)
		pass(1)
		w.is(t, granted)
	})
}

func TestEndedLeaseIsNeverRevived(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		rule, lease := r.spent("", timedSlot)
		expired := ticketOf(lease)
		pass(10 * second)
		r.renew(expired)
		released := ticketOf(r.take(claim(rule, 0, 1)))
		r.release(released)
		r.renew(released)
		r.take(claim(rule, 0, 1))

		pass(5 * second)
		for _, old := range []string{expired, released} {
			r.renew(old)
			r.release(old)
		}
		equal(t, "Remaining under the third lease", r.remaining(rule, 0), 0)
		pass(5 * second)
		equal(t, "Remaining after it", r.remaining(rule, 0), 1)
	})
}

func TestLeaseKeepsItsTimeoutThroughAnEdit(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		_, lease := r.spent("", limiters.Concurrency{Limit: 1, LeaseTimeout: minute})
		edited := limiters.MustRule("", limiters.Concurrency{Limit: 2, LeaseTimeout: second})
		r.take(claim(edited, 0, 1))
		pass(30 * second)
		equal(t, "Remaining", r.remaining(edited, 0), 1)
		r.release(ticketOf(lease))
		equal(t, "Remaining", r.remaining(edited, 0), 2)
	})
}

func TestManyLeasesExpireNearlyOnTime(t *testing.T) {
	const leases = 3000
	gateTest(t, func(t *testing.T, r *rig) {
		rule := limiters.MustRule("", limiters.Concurrency{Limit: leases, LeaseTimeout: 10 * second})
		for range leases {
			r.take(claim(rule, 0, 1))
			time.Sleep(time.Millisecond)
		}
		time.Sleep(7 * second)
		for expired := int64(1); expired <= leases; expired++ {
			if free := r.remaining(rule, 0); free > expired || free < expired-2 {
				t.Fatalf("%d permits are free after %d leases expired", free, expired)
			}
			time.Sleep(time.Millisecond)
		}
	})
}

func TestTicketNamesOnlyLeases(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		timed, charge := r.spent("timed", window(1, minute, noQueue))
		equal(t, "a ticket with no leases", string(limiters.AppendTicket([]byte("kept"), charge)), "kept")

		slots := limiters.MustRule("slots", timedSlot)
		claims := []limiters.Claim{claim(timed, 1, 1)}
		for key := range 20 {
			claims = append(claims, claim(slots, key, 1))
		}
		r.release(ticketOf(r.take(claims...)))
		equal(t, "counters in use", r.store.Partitions(), 2)
		equal(t, "timed permits", r.remaining(timed, 1), 0)
	})
}

// altered returns the ticket with other bytes.
func altered(ticket string, change func([]byte) []byte) string {
	return base64.RawURLEncoding.EncodeToString(change(must(base64.RawURLEncoding.DecodeString(ticket))))
}

// These are offsets in a ticket of one lease.
const secretAt, timeoutAt = 41, 49

func TestTicketWithAWrongSecretDoesNothing(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		rule, lease := r.spent("", timedSlot)
		wrong := altered(ticketOf(lease), func(raw []byte) []byte {
			raw[secretAt]++
			clear(raw[timeoutAt:])
			return raw
		})
		r.release(wrong)
		r.renew(wrong)
		equal(t, "Remaining", r.remaining(rule, 0), 0)
		pass(12 * second)
		equal(t, "Partitions after the timeout", r.store.Partitions(), 0)
	})
}

func TestParseTicketRejectsMalformedText(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		_, lease := r.spent("", timedSlot)
		good := ticketOf(lease)
		for name, ticket := range map[string]string{
			"empty":             "",
			"not base64":        "!" + good[1:],
			"a line break":      good[:4] + "\n" + good[4:],
			"no leases":         altered(good, func(raw []byte) []byte { return raw[:1] }),
			"cut short":         altered(good, func(raw []byte) []byte { return raw[:len(raw)-1] }),
			"another version":   altered(good, func(raw []byte) []byte { raw[0]++; return raw }),
			"negative timeout":  altered(good, func(raw []byte) []byte { raw[timeoutAt] = 0xff; return raw }),
			"one counter twice": altered(good, func(raw []byte) []byte { return append(raw, raw[1:]...) }),
		} {
			if _, err := limiters.ParseTicket(ticket); err == nil {
				t.Errorf("%s: no error", name)
			}
		}
	})
}

func FuzzTicket(f *testing.F) {
	slots, timed := limiters.MustRule("slots", inFlight(1, noQueue)), limiters.MustRule("timed", window(1, hour, noQueue))
	// These name the counters of the test below, and lack only the secret.
	guess := claim(slots, 0, 1)
	guess.Charged, guess.Receipt.Serial = true, 1
	other := guess
	other.Partition = limiters.ID{}
	f.Add("")
	f.Add(ticketOf([]limiters.Claim{guess}))
	two := ticketOf([]limiters.Claim{guess, other})
	f.Add(two)
	f.Add(two[:len(two)-1] + "B") // with a spare bit set
	f.Fuzz(func(t *testing.T, ticket string) {
		claims, err := limiters.ParseTicket(ticket)
		if err != nil {
			equal(t, "claims beside an error", len(claims), 0)
			return
		}
		equal(t, "the ticket, written again", ticketOf(claims), ticket)

		r := newRig(t, limiters.GateOptions{}, 0)
		r.take(claim(slots, 0, 1), claim(timed, 0, 1))
		r.renew(ticket)
		r.release(ticket)
		equal(t, "permits freed", r.remaining(slots, 0)+r.remaining(timed, 0), 0)
		equal(t, "Partitions", r.store.Partitions(), 2)
	})
}
