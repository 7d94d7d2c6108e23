// Command headgate is a rate-limit service for Envoy.
package main

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the Makefile.
var version string

func main() {
	if err := newRootCommand().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "headgate",
		Short: "A rate-limit service for Envoy",
		Long: `Headgate is a rate-limit service for Envoy. A RateLimitPolicy says who may send
how much. Envoy asks about each request over ext_authz, and the request passes,
waits its turn, or gets 429 with a Retry-After.

This policy lets each client address make 100 requests a minute:

  apiVersion: headgate.dev/v1alpha1
  kind: RateLimitPolicy
  metadata: {name: api}
  spec:
    limits:
    - name: per-ip
      by: [{clientIP: {}}]
      slidingWindow: {limit: 100, window: 1m}

An Envoy route asks for it with the ext_authz context extension "policy: api".`,
		Example: `  headgate validate policy.yaml
  headgate serve --policies policy.yaml
  headgate serve --kubernetes`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(newServeCommand(), newValidateCommand(), newSimulateCommand(), newWireCommand(), newChartCommand())
	root.AddCommand(newExplainCommand(), newTopCommand(), newInspectCommand(), newResetCommand())
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
