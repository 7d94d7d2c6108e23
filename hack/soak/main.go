// Command soak abuses two replicas behind Envoy, and fails unless they admit what the docs promise
// and end up holding no more than they began with. docs/soak.md explains the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"headgate.dev/headgate/test/rig"
)

// minDuration gives each phase the time for one whole fault.
const minDuration = time.Minute

func main() {
	duration := flag.Duration("duration", 15*time.Minute, "how long the traffic lasts; the phases share it equally")
	headgate := flag.String("headgate", "bin/headgate", "the headgate binary")
	flag.Parse()
	if err := run(*headgate, *duration); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func run(headgate string, duration time.Duration) error {
	if duration < minDuration {
		return fmt.Errorf("-duration is %s, and must be at least %s", duration, minDuration)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r, err := rig.New()
	if err != nil {
		return err
	}
	defer r.Close()
	s := newSystem(r, duration/time.Duration(len(phases)))
	if err = s.start(ctx, headgate); err == nil {
		err = s.soak(ctx, newTable(os.Stdout))
	}
	if err != nil && ctx.Err() == nil {
		return errors.Join(err, s.keepEvidence())
	}
	return err
}

func (s *system) soak(ctx context.Context, results *table) error {
	var began vitals
	overloaded := false
	for _, p := range phases {
		findings, err := s.runPhase(ctx, p)
		if err != nil {
			return fmt.Errorf("in the phase %q: %w", p.name, err)
		}
		results.add(p.name, findings)
		if overloaded = overloaded || p.overloads; !p.thenRest {
			continue
		}
		now, findings, err := s.rest(ctx, began, overloaded)
		if err != nil {
			return fmt.Errorf("after the phase %q: %w", p.name, err)
		}
		results.add("at rest", findings)
		if began == nil {
			began = now
		}
	}
	keys, err := s.keysLeft(ctx)
	if err != nil {
		return err
	}
	results.add("at rest", []finding{keys})
	return results.conclude()
}
