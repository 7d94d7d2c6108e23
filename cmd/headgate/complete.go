package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"headgate.dev/headgate/internal/admin"
)

// completionTimeout is as long as somebody will wait after pressing Tab.
const completionTimeout = 3 * time.Second

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete)) // it fails only for a flag that was never defined
}

// livePolicies returns none if there is any trouble, as a completion has nowhere to report it.
func (f *replicaFlags) livePolicies(ctx context.Context) []admin.Policy {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	fleet, _ := f.find(ctx)
	return fleet.Policies(ctx)
}

func (f *replicaFlags) completePolicy(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		for _, p := range f.livePolicies(cmd.Context()) {
			names = append(names, p.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (f *replicaFlags) completeLimit(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	for _, p := range f.livePolicies(cmd.Context()) {
		if len(args) > 0 && (p.Name == args[0] || strings.HasSuffix(p.Name, "/"+args[0])) {
			names = append(names, p.Limits...)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (f *replicaFlags) completeContext(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, _ := f.loader().RawConfig() // one that cannot be read has no contexts
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}
