// Command demo starts Envoy, Headgate and a backend on loopback, and sends requests until one is refused.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"headgate.dev/headgate/test/rig"
)

const sample = "config/samples/per-ip.yaml"

var (
	binary = flag.String("headgate", "bin/headgate", "the headgate binary")
	dir    = flag.String("dir", ".demo", "the folder for the copy of the policy")
	port   = flag.Uint("port", 8080, "Envoy's port; a free one is taken if it is busy")
	keep   = flag.Bool("keep", false, "keep running until Ctrl-C")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	r, err := rig.New()
	if err != nil {
		return err
	}
	defer r.Close()
	policyFile, err := copySample()
	if err != nil {
		return err
	}
	headgate, err := r.StartHeadgate(ctx, exec.Command(*binary, "serve", "--policies", policyFile, "--log-format", "text"))
	if err != nil {
		return err
	}
	url, err := startEnvoy(ctx, r, headgate)
	if err != nil {
		return err
	}
	if err := show(ctx, url); err != nil {
		return fmt.Errorf("%w\n%s", err, r.Logs())
	}
	if !*keep {
		fmt.Println("\nTo try curl and edit the policy yourself: make demo KEEP=1")
		return nil
	}
	fmt.Printf("\nStill running; Ctrl-C ends it.\n  Send a request:   curl -i %s\n  Edit the policy:  %s\n", url, policyFile)
	fmt.Printf("  See the counts:   curl -s http://%s/metrics | grep ^headgate\n\n", headgate.Metrics)
	return followLog(ctx, headgate.Process)
}

// copySample prints the policy and returns a copy that the user may edit.
func copySample() (string, error) {
	policy, err := rig.ReadFile(sample)
	if err != nil {
		return "", err
	}
	fmt.Printf("\nThe policy, from %s:\n\n%s\n", sample, policy)
	if err := os.MkdirAll(*dir, 0o755); err != nil {
		return "", err
	}
	path := filepath.Join(*dir, "policy.yaml")
	return path, os.WriteFile(path, policy, 0o644)
}

func startEnvoy(ctx context.Context, r *rig.Rig, headgate *rig.Headgate) (url string, err error) {
	backend, err := r.StartBackend()
	if err != nil {
		return "", err
	}
	options := rig.EnvoyOptions{Backend: backend.Addr, Headgates: []netip.AddrPort{headgate.GRPC}}
	if wanted := rig.Loopback(uint16(*port)); rig.IsFree(wanted) {
		options.Listen = wanted
	}
	envoy, err := r.StartEnvoy(ctx, options)
	if err != nil {
		return "", err
	}
	fmt.Printf("Envoy is on %s, Headgate on %s and the backend on %s.\n\n", envoy.Addr, headgate.GRPC, backend.Addr)
	return "http://" + envoy.Addr.String() + "/", nil
}

// followLog prints the server's new log lines, which say whether an edit was accepted.
func followLog(ctx context.Context, server *rig.Process) error {
	for printed := len(server.Log()); ; {
		if err := sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
		if log := server.Log(); len(log) > printed {
			fmt.Print(log[printed:])
			printed = len(log)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
