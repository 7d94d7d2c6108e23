// Command bench measures the CPU that a decision costs in Headgate, in a stock grpc-go server that
// always allows, and in the peers that it is given. docs/development.md explains the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

type options struct {
	method
	rows, headgate string
	peers          map[string]*string // by flag name
}

func main() {
	var err error
	if len(os.Args) == 3 && os.Args[1] == stockCommand {
		err = serveStock(os.Args[2])
	} else {
		err = run(parseFlags())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() options {
	o := options{peers: map[string]*string{}}
	flag.StringVar(&o.rows, "rows", "memory,shared", rowsHelp())
	flag.IntVar(&o.rounds, "rounds", 5, "rounds for each server, of which the median counts")
	flag.DurationVar(&o.duration, "duration", 3*time.Second, "the length of a round")
	flag.IntVar(&o.keys, "keys", 100_000, "client keys, drawn uniformly")
	flag.IntVar(&o.inFlight, "in-flight", 64, "calls in flight, over two connections")
	flag.StringVar(&o.headgate, "headgate", "bin/headgate", "the headgate binary")
	for _, p := range peers {
		o.peers[p.flag] = flag.String(p.flag, "", p.help())
	}
	flag.Parse()
	return o
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if min(o.rounds, o.keys, o.inFlight) < 1 || o.keys > 1e9 || o.inFlight > 1024 || o.duration < 100*time.Millisecond {
		return errors.New("need at least one round of 100ms, 1 to 1e9 keys and 1 to 1024 calls in flight")
	}
	rows, err := pickRows(o.rows)
	if err != nil {
		return err
	}
	forLoad, forServers, err := splitCores()
	if err != nil {
		return err
	}
	servers, err := o.servers(forServers)
	if err != nil {
		return err
	}
	table := newReport(os.Stdout)
	for _, work := range rows {
		entries, err := o.measure(ctx, work, servers)
		if err != nil {
			return fmt.Errorf("row %s: %w", work.name, err)
		}
		table.add(work, entries)
	}
	err = table.Flush()
	o.printConditions(forLoad, forServers)
	return err
}

func (o options) servers(cpu core) ([]server, error) {
	servers := []server{headgateServer(o.headgate, cpu), stockServer(cpu)}
	for _, p := range peers {
		if where := *o.peers[p.flag]; where != "" {
			setups, err := p.servers(where, cpu)
			if err != nil {
				return nil, fmt.Errorf("-%s: %w", p.flag, err)
			}
			servers = append(servers, setups...)
		}
	}
	return servers, nil
}

func (o options) printConditions(forLoad, forServers core) {
	fmt.Printf("\nMedians of %d rounds of %s, with %d keys and %d calls in flight.\n", o.rounds, o.duration, o.keys, o.inFlight)
	fmt.Printf("%s, %d cores, %s/%s, %s. Servers on core %s, load on core %s.\n",
		cpuModel(), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), forServers, forLoad)
}
