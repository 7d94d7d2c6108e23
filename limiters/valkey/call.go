package valkey

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	valkeygo "github.com/valkey-io/valkey-go"

	"headgate.dev/headgate/limiters"
)

// The words of counters.lua's arguments and results.
const (
	modeDecide = "decide"
	modeSettle = "settle"

	flagShadow = 1
	flagPeek   = 2
	flagRenew  = 3
	flagForce  = 4
	flagLast   = 128

	verdictGranted    = 'y'
	verdictUnreadable = '?'
)

const (
	// fullCall is the number of claims at which a call takes no more, so that it does not hold up the store.
	fullCall = 512
	// maxClaims keeps a call's keys within what Lua can pass to a command.
	maxClaims = 4096
)

// call is one run of counters.lua. It is used again, so its buffers are too.
type call struct {
	mode       string
	withSource bool // the store does not have the script

	requests    []*request
	settlements []settlement
	// places has, for each claim in order, its counter's index.
	places   []int
	counters []counter
	index    map[counterID]int
	rules    []limiters.Shape

	// These are the script's keys and arguments.
	keys                                         []string
	keyText, packedRules, ruleNumbers, claimText []byte
}

// counterID has only what goes into the key, so that no call has a key twice.
type counterID struct {
	rule      [ruleIDSize]byte
	partition limiters.ID
}

func newCounterID(rule, partition limiters.ID) counterID {
	return counterID{[ruleIDSize]byte(rule[:]), partition}
}

type counter struct {
	rule     int
	state    limiters.State
	readable bool
}

func (c *call) reset(mode string) {
	clear(c.requests)
	clear(c.counters)
	if clear(c.index); c.index == nil {
		c.index = map[counterID]int{}
	}
	*c = call{
		mode: mode, requests: c.requests[:0], settlements: c.settlements[:0],
		places: c.places[:0], counters: c.counters[:0], index: c.index, rules: c.rules[:0],
		keys: c.keys[:0], keyText: c.keyText[:0], packedRules: c.packedRules[:0], ruleNumbers: c.ruleNumbers[:0], claimText: c.claimText[:0],
	}
}

// addRequest reports false if the request needs another call.
func (c *call) addRequest(prefix string, r *request) bool {
	first := len(c.places)
	if first >= fullCall {
		return false
	}
	for i := range r.claims {
		if !c.place(prefix, r.claims[i].Rule.Shape(), &r.claims[i].Partition) {
			c.places = c.places[:first]
			return false
		}
	}
	for i := range r.claims {
		claim := &r.claims[i]
		if claim.Charged = false; c.kindAt(first+i) == limiters.KindConcurrency {
			// Chosen here, so that the lease can be released even if no reply comes.
			claim.Receipt = limiters.Receipt{Serial: rand.Int64(), Secret: rand.Uint64()}
		}
		flag, cost := describe(r.op, claim)
		if i == len(r.claims)-1 {
			flag += flagLast
		}
		c.appendClaim(first+i, flag, cost, claim.Ahead, claim.Receipt)
	}
	c.requests = append(c.requests, r)
	return true
}

// describe returns a claim as the script must see it.
func describe(op limiters.Op, claim *limiters.Claim) (flag byte, cost int64) {
	switch {
	case claim.Shadow && op == limiters.Peek:
		return flagShadow, 0 // so it neither refuses nor is charged
	case claim.Shadow:
		return flagShadow, claim.Cost
	case op == limiters.Peek:
		return flagPeek, claim.Cost
	}
	return 0, claim.Cost
}

// addSettlement reports false if the settlement needs another call.
func (c *call) addSettlement(prefix string, s *settlement) bool {
	if len(c.places) >= fullCall || !c.place(prefix, s.rule, &s.partition) {
		return false
	}
	flag := [...]byte{limiters.Renew: flagRenew, limiters.Force: flagForce}[s.op]
	c.appendClaim(len(c.places)-1, flag, s.cost, s.receipt.Serial/int64(time.Microsecond), s.receipt)
	c.settlements = append(c.settlements, *s)
	return true
}

// place finds or adds the next claim's counter. The script advances a counter by
// one rule, so it reports false if the call has it under another, from before an edit.
func (c *call) place(prefix string, rule limiters.Shape, partition *limiters.ID) bool {
	id := newCounterID(rule.ID, *partition)
	at, found := c.index[id]
	if found && c.rules[c.counters[at].rule] != rule {
		return false
	}
	if !found {
		at, c.index[id] = len(c.counters), len(c.counters)
		number := c.ruleNumber(rule)
		c.counters = append(c.counters, counter{rule: number})
		c.ruleNumbers = binary.LittleEndian.AppendUint16(c.ruleNumbers, uint16(number+1))
		start := len(c.keyText)
		c.keyText = appendKey(c.keyText, prefix, &id)
		c.keys = append(c.keys, valkeygo.BinaryString(c.keyText[start:]))
	}
	c.places = append(c.places, at)
	return true
}

func (c *call) ruleNumber(rule limiters.Shape) int {
	if number := slices.Index(c.rules, rule); number >= 0 {
		return number
	}
	c.rules = append(c.rules, rule)
	return len(c.rules) - 1
}

// clockSlack is how far behind the expected time the store's clock may be, before a call with a quota is sent again.
const clockSlack = 20 * time.Second

func (c *call) packRules(skew time.Duration) {
	c.packedRules = c.packedRules[:0]
	for _, rule := range c.rules {
		c.packedRules = appendRule(c.packedRules, rule, skew)
	}
}

func appendRule(dst []byte, rule limiters.Shape, skew time.Duration) []byte {
	numbers := [...]int64{rule.Limit, rule.Refill, rule.Tick.Microseconds(), rule.Span.Microseconds()}
	if rule.Kind == limiters.KindQuota {
		from := time.Now().Add(skew - clockSlack)
		end := rule.Calendar.End(from)
		numbers = [...]int64{rule.Limit, from.UnixMicro(), end.UnixMicro(), rule.Calendar.End(end).UnixMicro()}
	}
	dst = append(dst, byte(rule.Kind), 0)
	if rule.Owes {
		dst[len(dst)-1] = 1
	}
	for _, number := range numbers {
		dst = appendDouble(dst, number)
	}
	return dst
}

func (c *call) kindAt(claim int) limiters.Kind { return c.rules[c.counters[c.places[claim]].rule].Kind }

func (c *call) appendClaim(claim int, flag byte, cost, extra int64, receipt limiters.Receipt) {
	if cost > limiters.MaxCount { // as a double it might be rounded down to fit
		cost = 2 * limiters.MaxCount
	}
	c.claimText = append(binary.LittleEndian.AppendUint16(c.claimText, uint16(c.places[claim]+1)), flag)
	c.claimText = appendDouble(appendDouble(c.claimText, cost), extra)
	if c.kindAt(claim) == limiters.KindConcurrency {
		c.claimText = appendLease(c.claimText, receipt, cost)
	}
}

func appendDouble(dst []byte, number int64) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(number)))
}

func (c *call) command(builder valkeygo.Builder, s *script, skew time.Duration) valkeygo.Completed {
	c.packRules(skew)
	text := valkeygo.BinaryString
	return s.command(builder, c.withSource, c.keys, c.mode, text(c.packedRules), text(c.ruleNumbers), text(c.claimText))
}
