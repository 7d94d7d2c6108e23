package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"headgate.dev/headgate/internal/admin"
)

// adminReport is the merged answer of the replicas.
type adminReport interface {
	Text() string
	Note() string
	Empty() bool
	Err() error
}

// adminFlags is what the commands that ask a running server share.
type adminFlags struct {
	replicaFlags
	output reportFormat
}

// reportFormat is the value of -o. It is checked as it is parsed, and so before anything is reset.
type reportFormat string

func (o *reportFormat) String() string { return string(*o) }
func (o *reportFormat) Type() string   { return "text|json" }

func (o *reportFormat) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("it must be text or json")
	}
	*o = reportFormat(value)
	return nil
}

func (o *reportFormat) define(cmd *cobra.Command) {
	*o = "text"
	cmd.Flags().VarP(o, "output", "o", "the format of the output")
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
}

// ask finds the replicas, and prints what they answer.
func (f *adminFlags) ask(cmd *cobra.Command, question func(context.Context, admin.Fleet) adminReport) error {
	fleet, err := f.find(cmd.Context())
	if err != nil {
		return err
	}
	if f.config != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "Asking the release %s in the namespace %s at %s\n", f.query.Release, f.query.Namespace, f.config.Host)
	}
	return f.print(cmd, question(cmd.Context(), fleet))
}

// print keeps notes and failures out of standard output, which may be a pipe.
func (f *adminFlags) print(cmd *cobra.Command, report adminReport) (err error) {
	switch {
	case report.Empty():
	case f.output == "json":
		err = admin.WriteJSON(cmd.OutOrStdout(), report)
	default:
		_, err = io.WriteString(cmd.OutOrStdout(), report.Text())
		if note := report.Note(); note != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), note)
		}
	}
	return errors.Join(err, f.withHint(report.Err()))
}
