package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"headgate.dev/headgate/internal/admin"
)

// defaultResetTimeout allows for a whole limit, which takes a scan of the store.
const defaultResetTimeout = time.Minute

func newResetCommand() *cobra.Command {
	var f selectorFlags
	cmd := &cobra.Command{
		Use:   "reset NAMESPACE/POLICY (--key VALUE | --partition ID | --limit NAME)",
		Short: "Give a client, or all the clients of a limit, their permits back",
		Long: `Clear what has been used, on every replica. Requests that were waiting get their
turn, and each replica logs what it cleared. It cannot be undone.

With --key or --partition it clears that client in each limit of the policy, or in
--limit alone, and leaves the limits that all clients share. With only --limit it
clears that limit for every client.

` + selectorHelp + "\n\n" + whichServerHelp,
		Example: `  # Free one client in the cluster
  headgate reset shop/api --key 203.0.113.7 -k

  # Free it from one limit, and keep what it has used of its monthly quota
  headgate reset shop/api --key 203.0.113.7 --limit per-ip -k

  # Start a limit afresh for everybody, on the server on this machine
  headgate reset shop/api --limit per-ip`,
		RunE: func(cmd *cobra.Command, args []string) error {
			selector, err := f.selector(cmd, args[0])
			if err != nil {
				return err
			}
			if len(selector.Key) == 0 && selector.Partition == nil && selector.Limit == "" {
				return errors.New("say what to reset: one client with --key or --partition, or all of a limit's with --limit")
			}
			return f.ask(cmd, func(ctx context.Context, fleet admin.Fleet) adminReport { return fleet.Reset(ctx, selector) })
		},
	}
	f.define(cmd, defaultResetTimeout)
	return cmd
}
