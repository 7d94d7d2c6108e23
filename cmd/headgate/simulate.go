package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headgate.dev/headgate/internal/admin"
	"headgate.dev/headgate/internal/simulate"
	"headgate.dev/headgate/limiters"
)

type simulateFlags struct {
	simulate.Options
	paths, names   []string
	trustedProxies []string
	output         reportFormat
	plot           string
}

func newSimulateCommand() *cobra.Command {
	var f simulateFlags
	cmd := &cobra.Command{
		Use:   "simulate LOG --policies PATH",
		Short: "Replay an access log through policies, and see who would be refused",
		Long: `Replay an access log through policies, with the server's own code on a virtual
clock, and report who would have been refused, by which limit and when.

LOG is a file, or - for standard input, and may be compressed with gzip. Its lines
are in Envoy's or Istio's default format, in JSON, or in the combined log format.

Every policy in the files applies to every request, unless --policy names some.
A warning says so if the log lacks something that a limit reads.`,
		Example: `  # Try a policy on yesterday's traffic, and plot the outcome
  headgate simulate access.log.gz --policies policy.yaml --plot refused.png

  # Try one policy of many on a gateway's last hour
  kubectl logs deploy/envoy --since 1h | headgate simulate - --policies policies/ --policy shop/api

  # Count the refusals in a script
  headgate simulate access.log --policies policy.yaml -o json | jq .refused`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one log, or - for standard input, as in: headgate simulate access.log --policies policy.yaml")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.define(cmd)
	return cmd
}

func (f *simulateFlags) define(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.paths, "policies", nil, "the file or folder `PATH` with the policies; repeatable")
	flags.StringSliceVar(&f.names, "policy", nil, "apply only the policies with these `NAMES`, as namespace/name (default all)")
	f.output.define(cmd)
	flags.StringVar(&f.plot, "plot", "", "plot the requests over time in this .png or .svg `FILE`")
	flags.IntVar(&f.Top, "top", 10, "how many of the keys that were refused most to list")
	flags.IntVar(&f.Reorder, "reorder", 100_000, "how many `LINES` a request may be out of order by")

	flags.StringSliceVar(&f.trustedProxies, "trusted-proxies", nil, trustedProxiesHelp)
	flags.StringVar(&f.RootNamespace, "root-namespace", metav1.NamespaceDefault, "the `namespace` of global policies and of bare names")
	flags.IntVar(&f.MaxPartitions, "max-partitions", limiters.DefaultMaxPartitions, "the most counters in memory, as for serve")
	flags.IntVar(&f.MaxWaiters, "max-waiters", defaultMaxWaiters, "the most requests that wait at once, as for serve")
	flags.DurationVar(&f.Timeout, "timeout", defaultCheckTimeout, "Envoy's timeout for a check, as for wire; a request queues for at most nine tenths of it")
	flags.DurationVar(&f.RenewEvery, "renew-every", defaultRenewEvery, "how often Envoy renews a long request's leases, as for wire")

	cobra.CheckErr(errors.Join(
		cmd.MarkFlagFilename("plot", "png", "svg"),
		cmd.RegisterFlagCompletionFunc("policy", f.completePolicy),
	))
}

func (f *simulateFlags) completePolicy(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return completeFromFiles(f.paths, f.RootNamespace)
}

func (f *simulateFlags) run(cmd *cobra.Command, path string) error {
	if err := f.complete(); err != nil {
		return err
	}
	if err := f.choosePolicies(cmd); err != nil {
		return err
	}
	report, err := f.replay(cmd, path)
	if err != nil {
		return err
	}
	if report.Allowed+report.Refused == 0 {
		return errors.New(strings.Join(append([]string{"the log has no requests"}, report.Warnings...), "; "))
	}
	if f.output == "json" {
		err = admin.WriteJSON(cmd.OutOrStdout(), report)
	} else {
		err = report.WriteText(cmd.OutOrStdout())
	}
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
	}
	if f.plot == "" {
		return nil
	}
	return report.WritePlot(f.plot)
}

func (f *simulateFlags) complete() (err error) {
	switch {
	case len(f.paths) == 0:
		return errors.New("say where the policies are, with --policies PATH")
	case f.Top < 0 || f.Reorder < 0:
		return errors.New("--top and --reorder must not be negative")
	case f.MaxPartitions < 1 || f.MaxWaiters < 1:
		return errCaps
	case f.Timeout < time.Millisecond || f.RenewEvery < time.Millisecond:
		return errors.New("--timeout and --renew-every must be at least 1ms")
	}
	if err := simulate.CheckPlotPath(f.plot); f.plot != "" && err != nil {
		return fmt.Errorf("--plot: %w", err)
	}
	f.TrustedProxies, err = parseTrustedProxies(f.trustedProxies)
	return err
}

func (f *simulateFlags) choosePolicies(cmd *cobra.Command) error {
	all, err := loadPolicies(cmd, f.paths, f.RootNamespace)
	if err != nil {
		return err
	}
	if len(f.names) == 0 {
		f.Policies = all
	}
	known := namesOfPolicies(all)
	for _, name := range f.names {
		i := max(slices.Index(known, name), slices.Index(known, f.RootNamespace+"/"+name))
		if i < 0 {
			return fmt.Errorf("--policy: there is no %q among %s", name, strings.Join(known, ", "))
		}
		if !slices.Contains(f.Policies, all[i]) {
			f.Policies = append(f.Policies, all[i])
		}
	}
	return nil
}

func (f *simulateFlags) replay(cmd *cobra.Command, path string) (*simulate.Report, error) {
	log := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		log = file
	}
	if stderr, ok := cmd.ErrOrStderr().(*os.File); ok && term.IsTerminal(int(stderr.Fd())) {
		bar := newLogProgress(stderr, log)
		defer bar.Finish() //nolint:errcheck // it only clears the line
		log = io.TeeReader(log, progressWriter{bar})
	}
	report, err := simulate.Run(log, f.Options)
	if err != nil {
		return nil, fmt.Errorf("reading the log: %w", err)
	}
	return report, nil
}
