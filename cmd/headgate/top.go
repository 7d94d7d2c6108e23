package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"headgate.dev/headgate/internal/admin"
	"headgate.dev/headgate/internal/screen"
)

const minTopInterval = 100 * time.Millisecond

type topFlags struct {
	adminFlags
	policy   string
	once     bool
	rows     int
	interval time.Duration
}

func newTopCommand() *cobra.Command {
	var f topFlags
	cmd := &cobra.Command{
		Use:   "top [NAMESPACE/POLICY]",
		Short: "Show who is being refused most",
		Long: `Show the partitions that were refused most in the last minute, and those that a
shadow limit would have refused. In a terminal the view is live until Ctrl-C. In a
pipe, or with --once or -o json, it is printed once.

Addresses, principals, path segments and claims are shown. Headers, query
parameters, cookies and expressions may be secrets, and show as ***. Either way,
inspect and reset take a row's PARTITION.

` + whichServerHelp,
		Example: `  # Watch the cluster that kubectl is using
  headgate top -k

  # One policy, on the server on this machine
  headgate top shop/api --once

  # The id of the partition that is refused most
  headgate top -n headgate -o json | jq -r '.refused[0].partition'`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: f.completePolicy,
		RunE:              f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&f.once, "once", false, "print once, even in a terminal")
	flags.IntVar(&f.rows, "rows", 20, "the most partitions to show, or 0 for all")
	flags.DurationVar(&f.interval, "interval", 2*time.Second, "how often the live view is refreshed")
	f.output.define(cmd)
	f.define(cmd, defaultRequestTimeout)
	return cmd
}

func (f *topFlags) run(cmd *cobra.Command, args []string) error {
	if f.rows < 0 || f.interval < minTopInterval {
		return fmt.Errorf("--rows must not be negative, and --interval must be at least %s", minTopInterval)
	}
	if len(args) > 0 {
		f.policy = args[0]
	}
	if terminal, ok := screen.Of(cmd.OutOrStdout()); ok && !f.once && f.output != "json" {
		return f.watch(cmd.Context(), terminal)
	}
	return f.ask(cmd, func(ctx context.Context, fleet admin.Fleet) adminReport { return fleet.Top(ctx, f.policy, f.rows) })
}

// watch ends if nobody answers at first. Later trouble goes into the view, as replicas come and go.
func (f *topFlags) watch(ctx context.Context, terminal *screen.Screen) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	view, err := f.view(ctx)
	if err != nil {
		return f.withHint(err)
	}
	defer terminal.Enter()()
	for ticks := time.Tick(f.interval); ctx.Err() == nil; {
		if err != nil {
			view = err.Error()
		}
		terminal.Show(time.Now().Format(time.TimeOnly) + "  " + view)
		select {
		case <-ctx.Done():
		case <-ticks:
			view, err = f.view(ctx)
		}
	}
	return nil
}

// view puts failures above the table, where a small terminal does not cut them off.
func (f *topFlags) view(ctx context.Context) (string, error) {
	fleet, err := f.find(ctx)
	if err != nil {
		return "", err
	}
	report := fleet.Top(ctx, f.policy, f.rows)
	if report.Empty() {
		return "", report.Err()
	}
	head := report.Title()
	if f.config != nil {
		head += fmt.Sprintf(" in %s at %s", f.query.Namespace, f.config.Host)
	}
	if err := report.Err(); err != nil {
		head += "\n" + err.Error()
	}
	return head + "\n\n" + report.Text() + report.Note(), nil
}
