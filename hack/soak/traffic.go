package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"headgate.dev/headgate/test/rig"
)

const (
	// floodFactor is how much faster new keys come in a flood.
	floodFactor = 25
	// maxOpen bounds a stream's open requests, should nothing answer.
	maxOpen = 200
	// answerTimeout is above Envoy's own for a check.
	answerTimeout = 30 * time.Second
)

// counts is what became of a stream in one phase.
type counts struct {
	sent int
	// admitted and peak are the backend's own counts.
	admitted, peak int
	// unavailable got 503. Any other answer but 200, or 429 with Retry-After, is wrong.
	unavailable, wrong int
	lastWrong          string
}

// drive sends a stream through Envoy until the phase ends, and waits for the answers.
func (s *system) drive(ctx context.Context, p phase, st stream, end time.Time) (c counts) {
	interval := time.Second / time.Duration(st.perSecond)
	if p.floods && st.newKeys {
		interval /= floodFactor
	}
	// The backend hears of a hang-up only after its lease has been released, so the peak leaves those out.
	patient := p.name + "/" + st.name
	impatient := patient + "/impatient"
	var mu sync.Mutex
	var open errgroup.Group
	open.SetLimit(maxOpen)
	for ticks := time.Tick(interval); time.Now().Before(end) && ctx.Err() == nil; <-ticks {
		c.sent++
		request, timeout := st.request(p, c.sent), answerTimeout
		request.Order.Tally = patient
		if p.hangsUp && st.hangsUp && c.sent%2 == 0 {
			request.Order.Tally, timeout = impatient, rand.N(500*time.Millisecond)
		}
		open.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			reply, err := s.envoy.Send(ctx, request)
			if timeout == answerTimeout || !isTimeout(err) {
				mu.Lock()
				defer mu.Unlock()
				c.note(reply, err)
			}
			return nil
		})
	}
	_ = open.Wait() // they count their own failures
	stayed := s.backend.Tally(patient)
	c.admitted, c.peak = stayed.Total+s.backend.Tally(impatient).Total, stayed.Peak
	return c
}

func isTimeout(err error) bool {
	var failure net.Error
	return errors.As(err, &failure) && failure.Timeout()
}

func (st stream) request(p phase, n int) rig.Request {
	headers := http.Header{keyHeader: {p.name}}
	if st.newKeys {
		headers[keyHeader] = []string{fmt.Sprint(p.name, n)}
	}
	if p.losesLogs {
		headers.Set(loseLogHeader, "true")
	}
	// One address would run out of ports, as each stays taken for a minute after its connection.
	from := fmt.Sprintf("127.0.1.%d", 1+n%250)
	return rig.Request{Path: "/" + st.name, Headers: headers, From: from, Order: rig.Order{Hold: st.hold}}
}

func (c *counts) note(reply rig.Reply, err error) {
	switch {
	case err != nil:
		c.wrong, c.lastWrong = c.wrong+1, err.Error()
	case reply.Status == http.StatusOK, reply.Status == http.StatusTooManyRequests && reply.Headers.Get("Retry-After") != "":
	case reply.Status == http.StatusServiceUnavailable:
		c.unavailable++
	default:
		c.wrong, c.lastWrong = c.wrong+1, fmt.Sprintf("%d %q", reply.Status, reply.Body)
	}
}
