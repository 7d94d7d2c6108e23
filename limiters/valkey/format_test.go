package valkey

import (
	"encoding/hex"
	"fmt"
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
