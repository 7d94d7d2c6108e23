package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/internal/policyfile"
)

// loadPolicies says on standard error what it skipped, and fails if that was everything.
func loadPolicies(cmd *cobra.Command, paths []string, rootNamespace string) ([]*policy.Policy, error) {
	policies, skipped, err := policyfile.Survey(paths, rootNamespace)
	if skipped != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "Skipped", skipped)
	}
	if err == nil && len(policies) == 0 {
		return nil, fmt.Errorf("found no RateLimitPolicy in %q", paths)
	}
	return policies, err
}

func namesOfPolicies(policies []*policy.Policy) (names []string) {
	for _, p := range policies {
		names = append(names, p.Name())
	}
	return names
}

func completeFromFiles(paths []string, rootNamespace string) ([]string, cobra.ShellCompDirective) {
	policies, _ := policyfile.Load(paths, rootNamespace) // running the command shows the faults
	return namesOfPolicies(policies), cobra.ShellCompDirectiveNoFileComp
}
