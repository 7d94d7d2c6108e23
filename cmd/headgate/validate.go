package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func newValidateCommand() *cobra.Command {
	var rootNamespace string
	cmd := &cobra.Command{
		Use:   "validate PATH...",
		Short: "Check policy files without a server or a cluster",
		Long: `Check policies with the same rules that the server applies.

A PATH is a file, or a folder whose .yaml, .yml and .json files are read, in its
subfolders too. A file may hold several documents or a "kubectl get -o yaml" list.
Other files, and objects of other kinds, are skipped and named. A policy without a
namespace is in "default". A PATH of - is standard input.

Every fault is reported, one a line:

  FILE:LINE: NAMESPACE/NAME: FIELD: CAUSE

The exit status is 1 if there is a fault or no policy at all, and 0 otherwise.`,
		Example: `  # Check a file, or every policy in a folder
  headgate validate policy.yaml
  headgate validate policies/

  # Check what a chart renders, for a cluster where Headgate runs in headgate-system
  helm template ./shop | headgate validate --root-namespace headgate-system -`,
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("name a file or folder to check, as in: headgate validate policy.yaml")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			return validatePolicies(cmd, paths, rootNamespace)
		},
	}
	cmd.Flags().StringVar(&rootNamespace, "root-namespace", metav1.NamespaceDefault,
		"the `namespace` in which global policies are allowed; for a cluster, the one that Headgate runs in")
	return cmd
}

func validatePolicies(cmd *cobra.Command, paths []string, rootNamespace string) error {
	if i := slices.Index(paths, "-"); i >= 0 {
		paths[i] = "/dev/stdin"
	}
	policies, err := loadPolicies(cmd, paths, rootNamespace)
	for _, p := range policies {
		fmt.Fprintf(cmd.OutOrStdout(), "%s is valid\n", p.Name())
	}
	return err
}
