// Command bench measures what a decision costs in Headgate and in its library, on every path, and
// beside the peers that it is given. docs/benchmark.md explains the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const minKeys, maxKeys, maxInFlight = 1000, 1_000_000, 1024

type options struct {
	method
	rows, headgates string
	peers           map[string]*string // by flag name
}

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == stockCommand:
		err = serveStock(args[1])
	case len(args) == 4 && args[0] == callerCommand:
		err = serveCaller(args[1], args[2], args[3])
	default:
		err = run(parseFlags())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() options {
	o := options{peers: map[string]*string{}}
	flag.StringVar(&o.rows, "rows", "*", rowsHelp())
	flag.IntVar(&o.rounds, "rounds", 5, "rounds for each contender, of which the median counts")
	flag.DurationVar(&o.duration, "duration", time.Second, "the length of a round; the sets library, features and traffic take a quarter of it")
	flag.IntVar(&o.keys, "keys", 100_000, "client keys, drawn uniformly; the rows about size take a multiple of them")
	flag.IntVar(&o.inFlight, "in-flight", 64, "calls in flight, over two connections")
	flag.StringVar(&o.headgates, "headgate", "bin/headgate", "the headgate binary, or several to compare, separated by commas")
	flag.StringVar(&o.profiles, "profile", "", "a `folder` for a CPU profile of Headgate in each row, taken after the rounds")
	for _, p := range peers {
		o.peers[p.flag] = flag.String(p.flag, "", p.help())
	}
	flag.Parse()
	return o
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if min(o.rounds, o.inFlight) < 1 || o.keys < minKeys || o.keys > maxKeys || o.inFlight > maxInFlight || o.duration < 100*time.Millisecond {
		return fmt.Errorf("need at least one round of 100ms, %d to %d keys and 1 to %d calls in flight", minKeys, maxKeys, maxInFlight)
	}
	rows, err := pickRows(o.rows)
	if err != nil {
		return err
	}
	m, err := takeMachine()
	if err != nil {
		return err
	}
	contenders, err := o.contenders(m)
	if err != nil {
		return err
	}
	table := newReport(os.Stdout)
	for _, heat := range heats(rows) {
		began := time.Now()
		entries, err := o.measure(ctx, heat, contenders)
		fmt.Fprintf(os.Stderr, " %s\n", time.Since(began).Round(time.Second))
		if err != nil {
			return errors.Join(err, table.Flush())
		}
		table.add(heat, entries)
	}
	err = table.Flush()
	fmt.Printf("\n%s\nMedians of %d rounds of %s, with %d keys and %d calls in flight.\n", table.summary(), o.rounds, o.duration, o.keys, o.inFlight)
	fmt.Printf("%s, %d cores, %s/%s, %s. Servers on core %s, load on core %s.\n",
		cpuModel(), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), m.forServers(1), m.forLoad())
	return err
}

func (o options) contenders(m machine) (all []contender, err error) {
	binaries := strings.Split(o.headgates, ",")
	for i, binary := range binaries {
		name := "Headgate"
		if len(binaries) > 1 {
			name = fmt.Sprintf("%d: %s", i+1, binary)
		}
		all = append(all, headgateContender(name, binary, m))
	}
	for _, p := range peers {
		if where := *o.peers[p.flag]; where != "" {
			setups, err := p.contenders(where, m.forServers(1))
			if err != nil {
				return nil, fmt.Errorf("-%s: %w", p.flag, err)
			}
			all = append(all, setups...)
		}
	}
	for _, l := range allLibraries {
		all = append(all, l.contender(m))
	}
	return append(all, stockContender(m.forServers(1))), nil
}
