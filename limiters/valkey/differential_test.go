package valkey

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"headgate.dev/headgate/limiters"
)

// The script is compared with limiters.Step on states that never come from the store. A store
// fails a request if the script's own verdict is not that of its replay, so verdicts are compared too.

const (
	differentialSeeds = 12
	differentialSteps = 300
)

func TestTheScriptAgreesWithTheGoCode(t *testing.T) {
	for seed := range uint64(differentialSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { check(t, compare(t, countersSource, seed)) })
	}
}

func TestPlantedFaultsAreCaught(t *testing.T) {
	for name, fault := range map[string][2]string{
		"a tick comes late":             {"if now >= tick then", "if now > tick then"},
		"ticks are miscounted":          {"floor((now - tick) / rule.tick) + 1", "1"},
		"a lowered bucket is in debt":   {"rule.kind == BUCKET and count > rule.limit", "false"},
		"a lowered window forgets":      {"rule.kind == BUCKET and count > rule.limit", "count > rule.limit"},
		"a hold ends late":              {"ends > now", "ends >= now"},
		"a segment is too long":         {"now - latest < rule.tick", "now - latest <= rule.tick"},
		"segments drift":                {"start = now - (now - latest) % rule.tick", "start = now"},
		"a lease ends late":             {`"-inf", digits(now)`, `"-inf", digits(now - 1)`},
		"waiters are passed":            {"cost > free - ahead", "cost > free"},
		"a sum loses its last digit":    {"cost > free - ahead", "count + cost + ahead > rule.limit"},
		"a cost of 0 always passes":     {"cost == 0 and free < 1", "false"},
		"a shadow refuses":              {"mode == SHADOW or", "false or"},
		"a peek charges":                {"mode ~= PEEK", "true"},
		"a refusal charges":             {"verdict == GRANTED and pending or 0", "pending"},
		"a refusal spreads in its call": {"verdict, GRANTED, 0", "verdict, verdict, 0"},
		"a late refund counts":          {"due[k] == charged", "true"},
		"a refund leaves its hold":      {"charged, permits - cost)", "charged, permits)"},
		"a release counts twice":        {`cost * call("ZREM", KEYS[k], lease)`, `cost + 0 * call("ZREM", KEYS[k], lease)`},
		"a renewal revives":             {`"XX", "GT"`, `"GT"`},
		"a renewal shortens":            {`"XX", "GT"`, `"XX"`},
		"a key expires early":           {"ceil(min(", "floor(min("},
		"a key loses its expiry":        {`writes[last] = "KEEPTTL"`, "last = size"},
		"a key takes another's expiry":  {"if full ~= writes.full or", "full = writes.full or full if"},
		"an edit leaves the expiry":     {"if rule.kind == BUCKET then", "if false then"},
		"leases outlast their key":      {`stored[k] and "GT" or "NX"`, `"NX"`},
		"a debt is forgiven":            {"rule.owes == 0", "true"},
		"a debt overflows":              {"min(cost, LARGEST - count)", "cost"},
		"a quota's period is the last":  {"now < rule.tick and rule.tick or rule.span", "rule.tick"},
		"a quota trusts our clock":      {"now < rule.refill or now >= rule.span", "false"},
		"an empty counter stays":        {`call("DEL", KEYS[k])`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			faulty := replaceOnce(t, countersSource, fault[0], fault[1])
			for seed := range uint64(differentialSeeds) {
				if err := compare(t, faulty, seed); err != nil {
					equal(t, "it was the faulty script that broke", errors.Is(err, errScriptBroke), false)
					return
				}
			}
			t.Error("no seed noticed")
		})
	}
}

func replaceOnce(t *testing.T, source, old, replacement string) string {
	t.Helper()
	equal(t, "the places where the script has "+old, strings.Count(source, old), 1)
	return strings.Replace(source, old, replacement, 1)
}

// virtualClock is the time of a script that reads it from a key.
type virtualClock struct {
	site *site
	now  time.Duration // since 1970
}

// farFuture keeps the server, on its real clock, from expiring any key.
var farFuture = time.Duration(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())

func (s *site) openOnVirtualClock(source string) (*Store, *virtualClock) {
	clock := &virtualClock{site: s, now: farFuture}
	clock.pass(0)
	return s.openWith(newScript(replaceOnce(s.t, source, `call("TIME")`, `call("HMGET", "`+s.prefix+`clock", "s", "us")`))), clock
}

func (c *virtualClock) pass(d time.Duration) {
	c.now += d
	seconds, rest := strconv.Itoa(int(c.now/time.Second)), strconv.Itoa(int(c.now%time.Second/time.Microsecond))
	check(c.site.t, c.site.do("HSET", c.site.prefix+"clock", "s", seconds, "us", rest).Error())
}

var errScriptBroke = errors.New("the store is out of use")

// comparison gives the same random work to a store and to a model.
type comparison struct {
	random *rand.Rand
	site   *site
	store  *Store
	clock  *virtualClock
	model  model
	limits []*editable
	// charges may be refunded or renewed, and more than once.
	charges []pair
}

// pair is one claim, as the store and as the model have it.
type pair struct{ got, want limiters.Claim }

func compare(t *testing.T, source string, seed uint64) error {
	c := &comparison{random: rand.New(rand.NewPCG(seed, 0)), site: standaloneSite(t), model: model{}}
	c.store, c.clock = c.site.openOnVirtualClock(source)
	defer c.store.Close()
	for kind := limiters.KindTokenBucket; kind <= limiters.KindQuota; kind++ {
		c.limits = append(c.limits, newEditable(c.random, kind, false), newEditable(c.random, kind, true))
	}
	for step := range differentialSteps {
		err := c.step()
		if down := c.store.Err(); down != nil {
			err = errors.Join(errScriptBroke, down)
		}
		if err != nil {
			return fmt.Errorf("step %d: %w", step, err)
		}
	}
	return nil
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

var anyQuota = limiters.MustRule("any", limiters.Quota{Per: limiters.Minute})

func (c *comparison) step() error {
	if c.random.IntN(5) == 0 {
		oneOf(c.random, c.limits...).edit(c.random)
	}
	if c.random.IntN(2) == 0 {
		c.clock.pass(c.pause())
	}
	// A call that the store sends back for its clock runs after those behind it, so let a lone one find the time out.
	if _, err := c.store.Do(context.Background(), limiters.Peek, []limiters.Claim{claim(anyQuota, 0, 0)}); err != nil {
		return err
	}
	switch n := c.random.IntN(150); {
	case n == 0:
		return c.decide(fullCall, false)
	case n < 25:
		return c.decide(2+c.random.IntN(12), true)
	case n < 50:
		return c.settle(limiters.Refund)
	case n < 65:
		return c.settle(limiters.Renew)
	case n < 75:
		return c.settle(limiters.Force)
	default:
		return c.decide(1, true)
	}
}

// pause often ends just when permits return, or a microsecond before.
func (c *comparison) pause() time.Duration {
	limit := oneOf(c.random, c.limits...)
	state := c.model.of(claim(limit.rule, 0, 0)).state
	edge := time.Duration(state.Next) - c.clock.now
	if len(state.Holds) > 0 {
		edge = time.Duration(oneOf(c.random, state.Holds...).Until) - c.clock.now
		if limit.kind == limiters.KindSlidingWindow && c.random.IntN(2) == 0 { // where that segment ends
			edge += limit.rule.Shape().Tick - limit.rule.Shape().Span
		}
	}
	if edge <= 0 || edge > time.Hour {
		return time.Duration(c.random.Int64N(oneOf[int64](c.random, 3, 20_000, 3_000_000))) * time.Microsecond
	}
	return edge - oneOf(c.random, 0, 0, time.Microsecond)
}

// request returns claims on different counters. With stale, some have the rule from before an edit.
func (c *comparison) request(stale bool) (claims []limiters.Claim) {
	for _, i := range c.random.Perm(len(c.limits))[:oneOf(c.random, 1, 1, 2, 4)] {
		next := claim(c.limits[i].rule, oneOf(c.random, 0, 0, 0, 1), 0)
		if stale && c.random.IntN(8) == 0 {
			next.Rule = c.limits[i].earlier
		}
		free := max(next.Rule.Limit()-c.model.of(next).state.Used, 0)
		next.Cost = oneOf(c.random, 0, 1, 1, 1, 1, 2, free, free+1, c.random.Int64N(free+1), oneOf[int64](c.random, limiters.MaxCount+1, math.MaxInt64, 3))
		if next.Shadow = c.random.IntN(6) == 0; c.random.IntN(6) == 0 {
			next.Ahead = oneOf(c.random, 1, free/2, free, limiters.MaxCount)
		}
		claims = append(claims, next)
	}
	return claims
}

func (c *comparison) decide(requests int, stale bool) error {
	var batch []*request
	var wanted []request
	var touched []limiters.Claim
	for range requests {
		want := request{op: oneOf(c.random, limiters.Take, limiters.Take, limiters.Take, limiters.Peek), claims: c.request(stale)}
		batch, touched = append(batch, &request{op: want.op, claims: slices.Clone(want.claims)}), append(touched, want.claims...)
		want.granted = c.model.step(want.op, want.claims, c.clock.now)
		wanted = append(wanted, want)
	}
	inOneBatch(c.store, batch...)
	for i, got := range batch {
		if err := c.compareAnswers(got, &wanted[i]); err != nil {
			return fmt.Errorf("request %d of %d: %w", i, requests, err)
		}
	}
	return c.model.compareStored(c.site, touched, c.clock.now)
}

func (c *comparison) compareAnswers(got, want *request) error {
	if got.err != nil || got.granted != want.granted {
		return errors.Join(got.err, fmt.Errorf("granted = %v, want %v", got.granted, want.granted))
	}
	figures := func(c limiters.Claim) [5]any { return [5]any{c.Fits, c.Charged, c.Remaining, c.RetryAfter, c.Reset} }
	for i := range got.claims {
		p := pair{got.claims[i], want.claims[i]}
		if figures(p.got) != figures(p.want) {
			return fmt.Errorf("%+v answers %v, want %v", p.got.Rule.Shape(), figures(p.got), figures(p.want))
		}
		if p.got.Charged {
			c.charges = append(c.charges, p)
		}
	}
	return nil
}

// settle refunds or renews a few recent charges in one call.
func (c *comparison) settle(op limiters.Op) error {
	var claims []limiters.Claim
	for range min(len(c.charges), 1+c.random.IntN(5)) {
		p := oneOf(c.random, c.charges[max(len(c.charges)-15, 0):]...)
		if op == limiters.Renew && !p.got.Leased() || op == limiters.Force && p.got.Leased() {
			continue
		}
		if p.got.State = (limiters.State{}); p.got.Leased() && c.random.IntN(2) == 0 {
			p.got = byTicket([]limiters.Claim{p.got})[0]
		} else if i := slices.IndexFunc(c.limits, func(e *editable) bool { return e.earlier == p.got.Rule }); i >= 0 {
			p.got.Rule, p.want.Rule = c.limits[i].rule, c.limits[i].rule
		}
		claims = append(claims, p.got)
		c.model.step(op, []limiters.Claim{p.want}, c.clock.now)
	}
	if _, err := c.store.Do(context.Background(), op, claims); err != nil {
		return err
	}
	return errors.Join(flush(c.store), c.model.compareStored(c.site, claims, c.clock.now))
}

// editable is a limit whose size changes, but not its counters.
type editable struct {
	kind          limiters.Kind
	huge          bool
	tick          time.Duration
	segments      int
	rule, earlier *limiters.Rule
}

// longestLease is the longest timeout that an editable gives a lease.
const longestLease = 30 * time.Second

func newEditable(random *rand.Rand, kind limiters.Kind, huge bool) *editable {
	e := &editable{kind: kind, huge: huge, segments: oneOf(random, 1, 3, 10, 10, limiters.MaxSegments)}
	e.tick = oneOf(random, 7_001*time.Microsecond, 333_333*time.Microsecond, time.Second, 5*time.Second)
	e.edit(random)
	e.edit(random)
	return e
}

func (e *editable) edit(random *rand.Rand) {
	limit, refill := random.Int64N(15), 1+random.Int64N(4)
	if e.huge {
		limit = oneOf(random, limiters.MaxCount, limiters.MaxCount, limiters.MaxCount-1, random.Int64N(limiters.MaxCount))
		refill = oneOf(random, 1, limiters.MaxCount, limiters.MaxCount/3, 1+random.Int64N(limiters.MaxCount/8))
	}
	algorithm := map[limiters.Kind]limiters.Algorithm{
		limiters.KindTokenBucket:   limiters.TokenBucket{Limit: limit, TokensPerPeriod: refill, Period: e.tick},
		limiters.KindFixedWindow:   limiters.FixedWindow{Limit: limit, Window: e.tick},
		limiters.KindSlidingWindow: limiters.SlidingWindow{Limit: limit, Window: e.tick * time.Duration(e.segments), Segments: e.segments},
		limiters.KindConcurrency:   limiters.Concurrency{Limit: limit, LeaseTimeout: oneOf(random, e.tick, longestLease), RetryAfter: time.Second},
		limiters.KindQuota:         limiters.Quota{Limit: limit, Per: limiters.Minute},
	}[e.kind]
	e.earlier, e.rule = e.rule, limiters.MustRule(strconv.FormatBool(e.huge), algorithm)
	if random.IntN(3) == 0 {
		e.rule = e.rule.WithFinalCost()
	}
}
