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
			unreadable = c.keys[i]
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

func (c *call) replay(r *request, places []int, now int64, verdict byte) {
	for i, at := range places {
		claim, counter := &r.claims[i], &c.counters[at]
		if !counter.readable || verdict == verdictUnreadable {
			r.err = errUnreadable
			return
		}
		// Each claim keeps holds of its own, as its caller may go on to refund it.
		holds := append(claim.State.Holds[:0], counter.state.Holds...)
		claim.Now, claim.State = now, limiters.State{Used: counter.state.Used, Next: counter.state.Next, Holds: holds}
		if c.rules[counter.rule].Kind == limiters.KindConcurrency {
			claim.State.Next = now + int64(leasePoll)
		}
		r.leases = append(r.leases, claim.Receipt)
	}
	r.granted = limiters.Step(r.op, r.claims)
	for i, at := range places {
		claim, counter := &r.claims[i], &c.counters[at]
		if counter.state = claim.State; claim.Leased() {
			claim.Receipt, claim.State.Holds[0].Receipt = r.leases[i], r.leases[i]
			counter.state.Holds = nil
		}
	}
	if r.op == limiters.Take && r.granted != (verdict == verdictGranted) {
		r.err = errUnreadable // only a value that one side reads and the other does not can cause this
	}
}
