package valkey

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"headgate.dev/headgate/limiters"
)

// bytesOf reads hexadecimal that may have spaces.
func bytesOf(text string) string {
	return string(must(hex.DecodeString(strings.ReplaceAll(text, " ", ""))))
}

// Running stores hold these keys and values, so they must not change. A new form needs a new
// version, and this one must still be read. Each is what the key "ada" leaves by taking 3
// permits at the start of the year 2100 and 4 permits ten seconds later.
var version1 = []struct {
	algorithm  limiters.Algorithm
	key, value string
	// retryAfter is for 6 more permits, straight after the second charge.
	retryAfter time.Duration
}{
	{
		limiters.TokenBucket{Limit: 10, TokensPerPeriod: 2, Period: time.Minute},
		"{_e5DDUC9V97qwYbNl5ADPQ}WgZZwamP8-Ae", "01 00000000000007 0e9326e0974700", 110 * time.Second,
	},
	{
		limiters.FixedWindow{Limit: 10, Window: time.Minute},
		"{_e5DDUC9V97qwYbNl5ADPQ}EGezof66qj-p", "01 00000000000007 0e9326e0974700", 50 * time.Second,
	},
	{
		limiters.SlidingWindow{Limit: 10, Window: time.Minute},
		"{_e5DDUC9V97qwYbNl5ADPQ}2zYV8bnVHwE7", "01 00000000000007 0e9326e0974700 00000000000003 0e9326e0f2d480 00000000000004", 50 * time.Second,
	},
}

func TestVersion1IsWhatIsWritten(t *testing.T) {
	for _, golden := range version1 {
		site, rule := standaloneSite(t), limiters.MustRule("api", golden.algorithm)
		store, clock := site.openOnVirtualClock(countersSource)
		c := newCaller(t, store)
		c.ask(true, claim(rule, "ada", 3))
		clock.pass(10 * time.Second)
		c.ask(true, claim(rule, "ada", 4))
		equal(t, "the key", site.key(claim(rule, "ada", 0)), site.prefix+golden.key)
		equal(t, "the value", must(site.do("GET", site.prefix+golden.key).ToString()), bytesOf(golden.value))
	}
}

func TestVersion1Opens(t *testing.T) {
	for _, golden := range version1 {
		site, rule := standaloneSite(t), limiters.MustRule("api", golden.algorithm)
		store, clock := site.openOnVirtualClock(countersSource)
		clock.pass(10 * time.Second)
		check(t, site.do("SET", site.prefix+golden.key, bytesOf(golden.value)).Error())
		c := newCaller(t, store)
		equal(t, "the retry time", c.ask(false, claim(rule, "ada", 6))[0].RetryAfter, golden.retryAfter)
		equal(t, "remaining", c.ask(true, claim(rule, "ada", 1))[0].Remaining, 2)
	}
}

func TestVersion1LeasesOpenAndAreWhatIsWritten(t *testing.T) {
	const (
		goldenKey    = "{_e5DDUC9V97qwYbNl5ADPQ}T3kl_XVuFXVZ"
		goldenLease  = "0102030405060708 1112131415161718 00000000000003"
		goldenTicket = "AU95Jf11bhV1WV7RJOM9zNT97kMNQL1X3urBhs2XkAM9AQIDBAUGBwgREhMUFRYXGAAAAA34R1gAAAAAAAAAAAMA"
	)
	site, rule := standaloneSite(t), limiters.MustRule("api", limiters.Concurrency{Limit: 10, LeaseTimeout: time.Minute})
	store, clock := site.openOnVirtualClock(countersSource)
	clock.pass(10 * time.Second)
	c, key := newCaller(t, store), site.prefix+goldenKey
	check(t, site.do("ZADD", key, "-3", "v1", "4102444860000000", bytesOf(goldenLease)).Error())
	taken := c.ask(true, claim(rule, "ada", 4))[0]
	equal(t, "remaining", taken.Remaining, 3)

	c.refund(must(limiters.ParseTicket(goldenTicket)))
	var members []string
	for _, member := range must(site.do("ZRANGE", key, "0", "-1", "WITHSCORES").AsZScores()) {
		members = append(members, fmt.Sprintf("%.0f %x", member.Score, member.Member))
	}
	want := fmt.Sprintf("-4 7631, 4102444870000000 %016x%016x00000000000004", taken.Receipt.Serial, taken.Receipt.Secret)
	equal(t, "the sorted set", strings.Join(members, ", "), want)
}

func TestTheDefaultPrefixIsPartOfVersion1(t *testing.T) {
	equal(t, "the prefix", DefaultPrefix, "hg:")
}

// encodeState is the inverse of decodeState.
func encodeState(kind limiters.Kind, state limiters.State) string {
	text := fmt.Sprintf("01%014x", state.Used)
	for _, hold := range state.Holds {
		text += fmt.Sprintf("%014x%014x", hold.Until/1000, hold.Permits)
	}
	if kind <= limiters.KindFixedWindow {
		text += fmt.Sprintf("%014x", state.Next/1000)
	}
	return bytesOf(text)
}

func FuzzDecodeState(f *testing.F) {
	for _, golden := range version1 {
		f.Add([]byte(bytesOf(golden.value)), int64(5))
	}
	for _, damage := range slices.Concat(unreadableTicks, unreadableHolds, damagedWithin) {
		f.Add([]byte(bytesOf(damage)), int64(1))
	}
	f.Fuzz(func(t *testing.T, value []byte, cost int64) {
		for _, rule := range hourly(10) {
			kind := rule.Shape().Kind
			state, readable := decodeState(kind, string(value))
			if !readable {
				continue
			}
			equal(t, "the state, written again", encodeState(kind, state), string(value))
			claims := []limiters.Claim{{Rule: rule, Cost: max(cost, 0), State: state, Now: int64(farFuture)}}
			limiters.Step(limiters.Take, claims)
			limiters.Step(limiters.Refund, claims)
			equal(t, "remaining is within the limit", 0 <= claims[0].Remaining && claims[0].Remaining <= 10, true)
		}
	})
}

// damageSite is a store whose one damaged counter is asked for in a batch, between two requests for a sound one.
type damageSite struct {
	*site
	store *Store
}

func newDamageSite(t *testing.T) damageSite {
	site := standaloneSite(t)
	store, _ := site.openOnVirtualClock(countersSource)
	// On the virtual clock no key expires.
	t.Cleanup(func() {
		keys := must(site.client.Do(context.Background(), site.client.B().Keys().Pattern(site.prefix+"*").Build()).AsStrSlice())
		check(t, site.do("DEL", keys[0], keys[1:]...).Error())
	})
	return damageSite{site, store}
}

// take holds that a damaged counter fails its own request at most, and that the store goes on working.
func (s damageSite) take(damaged limiters.Claim) *request {
	sound := claim(perHour("sound", 99), "", 1)
	before, r, after := take(sound), take(damaged), take(sound)
	inOneBatch(s.store, before, r, after)
	check(s.t, errors.Join(before.err, after.err))
	equal(s.t, "the others are granted", before.granted && after.granted, true)
	if r.err != nil {
		equal(s.t, "the error", r.err, errUnreadable)
	}
	return r
}

// settle sends each of the operations that follow a charge, and holds that the script survives them.
func (s damageSite) settle(charge limiters.Claim) {
	charge.Charged = true
	for _, op := range []limiters.Op{limiters.Renew, limiters.Refund, limiters.Force} {
		if op != limiters.Force || !charge.Leased() {
			_, _ = s.store.Do(s.t.Context(), op, []limiters.Claim{charge}) // a damaged counter may refuse
		}
	}
	check(s.t, flush(s.store))
	for cause, failures := range s.store.Failures() {
		equal(s.t, fmt.Sprint("a failure for ", cause), failures > 0 && cause != CauseUnreadable, false)
	}
}

// FuzzStoredValue gives the script any bytes as a timed counter. It must answer as the Go code does on the same bytes.
func FuzzStoredValue(f *testing.F) {
	for _, golden := range version1 {
		f.Add([]byte(bytesOf(golden.value)), uint8(3))
	}
	const largest = " 20000000000000"
	for _, value := range append(slices.Clone(damagedWithin), "", "01"+largest+past, "01"+largest+largest, "01"+two+past+one+largest+one, "01"+two+future+one+tooLarge+one) {
		f.Add([]byte(bytesOf(value)), uint8(1))
	}
	f.Fuzz(func(t *testing.T, value []byte, cost uint8) {
		s := newDamageSite(t)
		for _, rule := range hourly(10) {
			kind := rule.Shape().Kind
			if kind == limiters.KindConcurrency {
				continue
			}
			damaged := claim(rule.WithFinalCost(), "", int64(cost))
			if cost%2 == 0 {
				damaged.Rule = rule
			}
			check(t, s.do("SET", s.key(damaged), string(value)).Error())
			got := s.take(damaged)
			state, readable := decodeState(kind, string(value))
			equal(t, "it is readable", got.err == nil, readable)
			damaged.Receipt.Serial = state.Next
			if readable {
				want := []limiters.Claim{{Rule: damaged.Rule, Cost: damaged.Cost, State: state, Now: int64(farFuture)}}
				equal(t, "granted", got.granted, limiters.Step(limiters.Take, want))
				equal(t, "remaining, as it was saved", newCaller(t, s.store).remaining(damaged), want[0].Remaining)
			}
			s.settle(damaged)
			if readable {
				check(t, s.take(damaged).err)
			}
		}
	})
}

// FuzzStoredLeases gives the script any total and any member in a set of leases.
func FuzzStoredLeases(f *testing.F) {
	lease := []byte(bytesOf("0102030405060708 1112131415161718" + two))
	for _, ends := range []float64{-3, 0, 1, 9e15, math.Inf(1)} {
		f.Add(-2.0, lease, ends)
		f.Add(-float64(limiters.MaxCount), lease[1:], ends)
	}
	f.Fuzz(func(t *testing.T, total float64, member []byte, ends float64) {
		if math.IsNaN(total) || math.IsNaN(ends) || string(member) == "v1" {
			return
		}
		s, damaged := newDamageSite(t), claim(hourly(10)["Concurrency"], "", 1)
		check(t, s.do("ZADD", s.key(damaged), fmt.Sprint(total), "v1", fmt.Sprint(ends), string(member)).Error())
		got := s.take(damaged)
		if got.err == nil {
			used := int64(-total)
			if ends <= float64(farFuture.Microseconds()) {
				equal(t, "the size of a lease that expired", len(member), len(lease))
				used -= (&numbers{rest: string(member[16:])}).next()
			}
			equal(t, "granted", got.granted, used < 10)
			equal(t, "remaining", newCaller(t, s.store).remaining(damaged), max(9-used, 0))
		}
		s.settle(got.claims[0])
	})
}
