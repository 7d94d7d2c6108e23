package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"headgate.dev/headgate/test/rig"
)

const (
	// storeTimeout is ten times the default, so that a busy machine is not an outage.
	storeTimeout = time.Second
	// loseLogHeader keeps a request out of Envoy's access log.
	loseLogHeader = "x-lose-log"
	// patience is how long a replica has to follow an edit, to stop, or to come to rest.
	// The mark that a final cost has been settled lasts 30 s.
	patience = 40 * time.Second
)

// A system is the programs under test.
type system struct {
	rig         *rig.Rig
	phaseLength time.Duration
	streams     []stream

	store   *rig.Valkey
	backend *rig.Backend
	envoy   *rig.Envoy
	// The survivor is never restarted, which would hide a leak.
	survivor, other *rig.Headgate
}

func newSystem(r *rig.Rig, phaseLength time.Duration) *system {
	return &system{rig: r, phaseLength: phaseLength, streams: newStreams(phaseLength)}
}

func (s *system) replicas() []*rig.Headgate { return []*rig.Headgate{s.survivor, s.other} }

func (s *system) start(ctx context.Context, headgate string) error {
	policies, err := s.writePolicies(policiesOf(s.streams))
	if err != nil {
		return err
	}
	if s.store, err = s.rig.StartValkey(ctx, rig.ValkeyOptions{}); err != nil {
		return err
	}
	for _, replica := range []**rig.Headgate{&s.survivor, &s.other} {
		serve := exec.Command(headgate, "serve", "--policies", policies, "--store", s.store.URL, "--store-timeout", storeTimeout.String())
		if *replica, err = s.rig.StartHeadgate(ctx, serve); err != nil {
			return err
		}
	}
	if s.backend, err = s.rig.StartBackend(); err != nil {
		return err
	}
	options := rig.EnvoyOptions{Backend: s.backend.Addr, Edits: []rig.Edit{rig.FailClosed(), rig.Route(routePolicies), losableLogs()}}
	for _, replica := range s.replicas() {
		options.Headgates = append(options.Headgates, replica.GRPC)
	}
	s.envoy, err = s.rig.StartEnvoy(ctx, options)
	return err
}

func losableLogs() rig.Edit {
	const filter, aside = rig.ManagerPath + "/access_log/0/filter", "/aside"
	unmarked := rig.Object{"header_filter": rig.Object{"header": rig.Object{"name": loseLogHeader, "present_match": false}}}
	return slices.Concat(
		rig.Edit{{"op": "move", "from": filter, "path": aside}},
		rig.Set(filter, rig.Object{"and_filter": rig.Object{"filters": []rig.Object{unmarked}}}),
		rig.Edit{{"op": "move", "from": aside, "path": filter + "/and_filter/filters/-"}},
	)
}

func (s *system) writePolicies(documents string) (path string, err error) {
	return s.rig.WriteFile("policies.yaml", []byte(documents))
}

// keepEvidence saves the logs and the survivor's profiles, and says where.
func (s *system) keepEvidence() error {
	dir, err := os.MkdirTemp("", "headgate-soak-")
	if err != nil {
		return err
	}
	fmt.Println("The logs and profiles are in", dir)
	save := func(name, content string) error {
		return os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)
	}
	if err := save("logs.txt", s.rig.Logs()); err != nil || s.survivor == nil {
		return err
	}
	for _, name := range []string{"heap", "goroutine"} {
		profile, failure := rig.Page(s.survivor.Admin, "/debug/pprof/"+name)
		err = errors.Join(err, failure, save(name+".pprof", profile))
	}
	return err
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// poll calls try until it is done or fails. It reports false once its patience has run out.
func poll(ctx context.Context, interval time.Duration, try func() (done bool, err error)) (bool, error) {
	for deadline := time.Now().Add(patience); ; {
		if done, err := try(); done || err != nil || time.Now().After(deadline) {
			return done, err
		}
		if !sleep(ctx, interval) {
			return false, ctx.Err()
		}
	}
}
