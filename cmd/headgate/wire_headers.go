package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"headgate.dev/headgate/internal/wire"
)

// The flags that narrow the headers that a gateway sends.
const sendHeaderFlag, sendHeadersOfFlag = "send-header", "send-headers-of"

// defineHeaders adds the flags, and reads the policies that they name before cmd runs.
func defineHeaders(cmd *cobra.Command, headers *wire.Headers, rootNamespace string) {
	var paths []string
	flags := cmd.Flags()
	flags.StringSliceVar(&headers.Named, sendHeaderFlag, nil,
		"send Headgate only the request headers of this `name`; repeatable. A policy that reads another gets 500")
	flags.StringArrayVar(&paths, sendHeadersOfFlag, nil, "the same, for the headers that the policies in the file or folder `PATH` read; repeatable")
	flags.StringVar(&rootNamespace, "root-namespace", rootNamespace, "with --"+sendHeadersOfFlag+", the `namespace` of global policies")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		if len(paths) == 0 {
			return nil
		}
		headers.ReadBy, err = loadPolicies(cmd, paths, rootNamespace)
		return err
	}
}

// refuseHeaders takes the same flags only to say why the platform cannot have them.
func refuseHeaders(cmd *cobra.Command, platform string) {
	flags := cmd.Flags()
	for _, name := range []string{sendHeaderFlag, sendHeadersOfFlag} {
		flags.Func(name, "", func(string) error {
			return fmt.Errorf("%s always sends every header, as it has no setting for a gRPC server's allowed_headers; leave this flag out", platform)
		})
		flags.Lookup(name).Hidden = true
	}
}
