package valkey

import (
	"errors"
	"time"

	valkeygo "github.com/valkey-io/valkey-go"

	"headgate.dev/headgate/limiters"
)

var errBadReply = errors.New("the script's reply is not what it should be")

// finish answers the call's requests. The script has returned what the counters held
// before them, so running [limiters.Step] over them in order gives every figure.
// It returns the key of a counter that could not be read, if there is one.
func (c *call) finish(result valkeygo.ValkeyResult) (unreadable string, err error) {
	now, verdicts, values, err := parseReply(result)
	if err != nil || len(verdicts) != len(c.requests) || len(values) != len(c.counters) {
		return "", errBadReply
	}
	for i := range c.counters {
		counter := &c.counters[i]
		if counter.readable = true; !values[i].IsNil() {
			value, _ := values[i].ToString() // anything else is "", which cannot be read
			counter.state, counter.readable = decodeState(c.rules[counter.rule].Kind, value)
		}
		if !counter.readable {
			counter.state, unreadable = limiters.State{}, c.keys[i]
		}
	}
	places := c.places
	for i, r := range c.requests {
		c.replay(r, places[:len(r.claims)], now, verdicts[i])
		places = places[len(r.claims):]
	}
	return unreadable, nil
}

func parseReply(result valkeygo.ValkeyResult) (now int64, verdicts string, values []valkeygo.ValkeyMessage, err error) {
	parts, err := result.ToArray()
	if err != nil || len(parts) != 3 {
		return 0, "", nil, errBadReply
	}
	now, errNow := parts[0].ToInt64()
	verdicts, errVerdicts := parts[1].ToString()
	values, errValues := parts[2].ToArray()
	return now * int64(time.Microsecond), verdicts, values, errors.Join(errNow, errVerdicts, errValues)
}

// replay answers a request, and leaves its counters as the script did.
func (c *call) replay(r *request, places []int, now int64, verdict byte) {
	readable := verdict != verdictUnreadable
	for i, at := range places {
		c.load(&r.claims[i], &c.counters[at], now)
		r.leases = append(r.leases, r.claims[i].Receipt)
		readable = readable && c.counters[at].readable
	}
	op := r.op
	if verdict != verdictGranted {
		op = limiters.Peek
	}
	r.granted = limiters.Step(op, r.claims)
	for i, at := range places {
		claim, counter := &r.claims[i], &c.counters[at]
		if counter.state = claim.State; claim.Leased() {
			claim.Receipt, claim.State.Holds[0].Receipt = r.leases[i], r.leases[i]
			counter.state.Holds = nil
		}
	}
	if !readable || r.granted != (verdict == verdictGranted) {
		c.reject(r, places)
	}
}

func (c *call) load(claim *limiters.Claim, counter *counter, now int64) {
	// Each claim keeps holds of its own, as its caller may go on to refund it.
	claim.State.Holds = append(claim.State.Holds[:0], counter.state.Holds...)
	claim.Now, claim.State.Used, claim.State.Next = now, counter.state.Used, counter.state.Next
	if c.rules[counter.rule].Kind == limiters.KindConcurrency {
		claim.State.Next = now + int64(leasePoll)
	}
}

// reject fails a request. The script checks less of a sliding window than
// decodeState does, so it may have charged the request's other counters.
func (c *call) reject(r *request, places []int) {
	r.err = errUnreadable
	for i, at := range places {
		if claim := &r.claims[i]; claim.Charged && c.counters[at].readable {
			r.owed = append(r.owed, newSettlement(limiters.Refund, claim))
		}
	}
}
