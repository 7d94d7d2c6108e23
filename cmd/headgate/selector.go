package main

import (
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"headgate.dev/headgate/internal/admin"
)

const selectorHelp = `--key is the value that a limit counts by: an address, an API key, a claim. For a
limit with several entries in "by", give one --key for each, in their order. An
address stands for its network. --partition takes an id from top or from a log, so
a key that is a secret need not be known. A bare policy name is in the root
namespace: Headgate's own in a cluster, and "default" for files.`

// selectorFlags picks the counters of one policy.
type selectorFlags struct {
	adminFlags
	keys             []string
	partition, limit string
}

func (f *selectorFlags) define(cmd *cobra.Command, timeout time.Duration) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.keys, "key", nil, "the client's `VALUE` for one entry of the limit's \"by\"")
	flags.StringVar(&f.partition, "partition", "", "a partition's `ID`, in place of --key")
	flags.StringVar(&f.limit, "limit", "", "only the limit of this `NAME`, with its overrides; or one override, as LIMIT/OVERRIDE")
	f.output.define(cmd)
	f.replicaFlags.define(cmd, timeout)
	completeFlag(cmd, "key", cobra.NoFileCompletions)
	completeFlag(cmd, "partition", cobra.NoFileCompletions)
	completeFlag(cmd, "limit", f.completeLimit)
	cmd.ValidArgsFunction = f.completePolicy
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one policy, as in: %s shop/api --key 203.0.113.7", cmd.CommandPath())
		}
		return nil
	}
}

func (f *selectorFlags) selector(cmd *cobra.Command, policy string) (admin.Selector, error) {
	selector := admin.Selector{Policy: policy, Limit: f.limit, Key: f.keys}
	if cmd.Flags().Changed("partition") {
		selector.Partition = &f.partition
	}
	for _, key := range f.keys {
		if !utf8.ValidString(key) { // JSON would turn it into another key
			return selector, errors.New("--key is not UTF-8; give the --partition that top shows")
		}
	}
	_, err := selector.Parse()
	return selector, err
}
