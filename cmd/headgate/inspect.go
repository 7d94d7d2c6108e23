package main

import (
	"context"

	"github.com/spf13/cobra"

	"headgate.dev/headgate/internal/admin"
)

func newInspectCommand() *cobra.Command {
	var f selectorFlags
	cmd := &cobra.Command{
		Use:   "inspect NAMESPACE/POLICY [--key VALUE | --partition ID]",
		Short: "Show how much of each limit a client has used",
		Long: `Show what a client has used of each of a policy's limits and overrides, what
remains, and how long until all of it is back. Nothing is charged.

` + selectorHelp + `

Limits with no "by" are always shown, as they hold every client back. With neither
flag, it shows the shared partition, where requests that lack a key are counted.

` + whichServerHelp,
		Example: `  # A client's balance on the server on this machine
  headgate inspect shop/api --key 203.0.113.7

  # In a cluster, for a partition that top or Envoy's access log has named
  headgate inspect shop/api --partition 6f1c0de1a7b24c55903e8d2b4a77f019 -k

  # For a limit by [{header: x-api-key}, {clientIP: {}}]
  headgate inspect shop/api --key k-1234 --key 203.0.113.7 -o json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			selector, err := f.selector(cmd, args[0])
			if err != nil {
				return err
			}
			return f.ask(cmd, func(ctx context.Context, fleet admin.Fleet) adminReport { return fleet.Inspect(ctx, selector) })
		},
	}
	f.define(cmd, defaultRequestTimeout)
	return cmd
}
