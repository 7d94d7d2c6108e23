package valkey

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"headgate.dev/headgate/limiters"
)

// These are numbers as they are stored.
const (
	zero, one, two = " 00000000000000", " 00000000000001", " 00000000000002"
	tooLarge       = " ffffffffffffff"
	past           = " 00000000000001"
	future, later  = " 10000000000000", " 10000000000001"
)

var (
	unreadableTicks = []string{
		"", "3f", "02" + one + future, "01" + one, "01" + one + future + "00", "01" + one + future + one,
		"01" + zero + future, "01" + tooLarge + future, "01" + tooLarge + past, "01" + one + tooLarge,
	}
	unreadableHolds = []string{
		"", "02" + one + future + one, "02" + one + past + one, "01" + one, "01" + one + future, "01" + one + future + one + "00",
		"01" + zero + future + zero, "01" + zero + past + zero, "01" + tooLarge + future + tooLarge,
		"01" + one + future + two, "01" + two + past + one, "01" + one + past + one + future + one,
	}
	// damagedWithin are sliding windows that are wrong only past the first live hold, where the script does not look.
	damagedWithin = []string{
		"01" + two + future + one,
		"01" + one + future + one + later + one,
		"01" + two + future + one + zero + one,
	}
)

// damages returns commands that each leave a key that cannot be read as a counter of this kind.
func damages(kind limiters.Kind) (commands [][]string) {
	commands = [][]string{{"HSET", "a", "b"}, {"RPUSH", "a"}, {"ZADD", "1", "a"}, {"SET", "7"}}
	values := unreadableTicks
	switch lease := bytesOf("0102030405060708 1112131415161718" + two); kind {
	case limiters.KindConcurrency:
		for _, members := range [][]string{
			{"-1", "v2"}, {"9e15", lease}, {"0", "v1"}, {"1", "v1"}, {"-1.5", "v1"}, {"-inf", "v1"}, {"-1e17", "v1"},
			{"-2", "v1", "1", "garbage"}, {"-2", "v1", "-3", lease}, {"-3", "v1", "-1", lease}, {"-1", "v1", "1", lease},
		} {
			commands = append(commands, append([]string{"ZADD"}, members...))
		}
		values = []string{"01" + one}
	case limiters.KindSlidingWindow:
		values = unreadableHolds
	}
	for _, value := range values {
		commands = append(commands, []string{"SET", bytesOf(value)})
	}
	return commands
}

func take(claims ...limiters.Claim) *request { return &request{op: limiters.Take, claims: claims} }

// failsAlone checks that a request for a damaged counter fails, and that those beside it in a batch do not notice.
func failsAlone(t *testing.T, store *Store, damaged limiters.Claim) {
	t.Helper()
	c, counted := newCaller(t, store), store.Failures()[CauseUnreadable]
	timed, slots := damaged, damaged
	timed.Rule, slots.Rule = perHour("sound", 5), limiters.MustRule("sound", limiters.Concurrency{Limit: 5, LeaseTimeout: time.Hour})
	before, failing, after := take(timed, slots), take(timed, damaged, slots), take(timed, slots)
	inOneBatch(store, before, failing, after)
	equal(t, "the error wraps ErrStoreFailed", errors.Is(failing.err, limiters.ErrStoreFailed), true)
	equal(t, "something is charged", slices.ContainsFunc(failing.claims, func(c limiters.Claim) bool { return c.Charged }), false)
	equal(t, "the failures counted", store.Failures()[CauseUnreadable], counted+1)
	check(t, errors.Join(before.err, after.err))
	equal(t, "the others are granted", before.granted && after.granted, true)
	equal(t, "remaining beside it", [2]int64{c.remaining(timed), c.remaining(slots)}, [2]int64{3, 3})
}

// settleAll sends a refund and a renewal for a counter, as if it had been charged.
func settleAll(t *testing.T, store *Store, charge limiters.Claim) {
	t.Helper()
	charge.Charged, charge.Receipt.Serial = true, 0x10000000000000*int64(time.Microsecond)
	for _, op := range []limiters.Op{limiters.Renew, limiters.Refund} {
		must(store.Do(t.Context(), op, []limiters.Claim{charge}))
	}
	check(t, flush(store))
}

func TestAValueThatCannotBeReadIsAnErrorAndIsLeftAlone(t *testing.T) {
	for where, newSite := range map[string]func(*testing.T) *site{"standalone": standaloneSite, "cluster": clusterSite} {
		site := newSite(t)
		store := site.open()
		for name, rule := range hourly(5) {
			for i, command := range damages(rule.Shape().Kind) {
				t.Run(fmt.Sprintf("%s/%s/%q", where, name, command), func(t *testing.T) {
					damaged := claim(rule, fmt.Sprint(name, i), 1)
					key := site.key(damaged)
					check(t, site.do(command[0], key, command[1:]...).Error())
					dump := must(site.do("DUMP", key).ToString())
					failsAlone(t, store, damaged)
					settleAll(t, store, damaged)
					after, _ := site.do("DUMP", key).ToString() // "" if it is gone
					equal(t, "the value", after, dump)
					equal(t, "its expiry", must(site.do("PTTL", key).AsInt64()), -1)
				})
			}
		}
	}
}

func TestAWindowThatIsDamagedWithinStaysAnError(t *testing.T) {
	site := standaloneSite(t)
	store := site.open()
	for i, value := range damagedWithin {
		damaged := claim(hourly(5)["SlidingWindow"], i, 1)
		check(t, site.do("SET", site.key(damaged), bytesOf(value)).Error())
		settleAll(t, store, damaged)
		equal(t, "the value after a refund", must(site.do("GET", site.key(damaged)).ToString()), bytesOf(value))
		failsAlone(t, store, damaged)
		_, err := store.Do(t.Context(), limiters.Take, []limiters.Claim{damaged})
		equal(t, "the next error", err, errUnreadable)
	}
}
