package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"headgate.dev/headgate/internal/wire"
)

// simulate plays an Envoy that is wired with these.
const defaultCheckTimeout, defaultRenewEvery = 20 * time.Second, 20 * time.Second

func definePolicies(flags *pflag.FlagSet, policies *wire.Policies, defaults ...string) {
	flags.StringSliceVar((*[]string)(policies), "policy", defaults,
		"a policy to apply, as `namespace/name`; repeatable. Global policies apply without being named")
}

func defineCheck(flags *pflag.FlagSet, check *wire.Check) {
	flags.DurationVar(&check.Timeout, "timeout", defaultCheckTimeout, "the longest that a check may take; a request queues for at most nine tenths of it")
	flags.BoolVar(&check.FailClosed, "fail-closed", false, "refuse requests while Headgate is down, instead of letting them pass")
}

func defineLink(flags *pflag.FlagSet, link *wire.Link, headgate wire.Address) {
	defineCheck(flags, &link.Check)
	link.Headgate = []wire.Address{headgate}
	flags.Var(&addressesFlag{list: &link.Headgate}, "address", "Headgate's gRPC port; repeatable. Envoy balances over every address of a name")
	flags.DurationVar(&link.RenewEvery, "renew-every", defaultRenewEvery,
		"how often a long request renews its lease, which also adds an entry to your access logs; 0 for never")
	flags.StringSliceVar(&link.ResponseHeaders, "response-header", nil, "the `name` of a response header that a final cost reads; repeatable")
	flags.StringSliceVar(&link.ResponseTrailers, "response-trailer", nil, "the `name` of a response trailer that a final cost reads; repeatable")
	flags.StringSliceVar(&link.Metadata, "metadata", nil,
		"a `namespace` of Envoy's metadata for CEL to see, beyond jwt_authn's and ext_authz's; repeatable")
}

func loopback(port uint16) wire.Address { return wire.Address{Host: "127.0.0.1", Port: port} }

type addressFlag struct{ *wire.Address }

func (addressFlag) Type() string { return "ip:port" }

func (f addressFlag) Set(text string) (err error) {
	*f.Address, err = wire.ParseAddress(text)
	return err
}

// An addressesFlag replaces its default when first given, and grows after that.
type addressesFlag struct {
	list  *[]wire.Address
	given []wire.Address
}

func (*addressesFlag) Type() string { return "host:port" }

func (f *addressesFlag) String() string { return strings.Trim(fmt.Sprint(*f.list), "[]") }

func (f *addressesFlag) Set(text string) error {
	address, err := wire.ParseAddress(text)
	f.given = append(f.given, address)
	*f.list = f.given
	return err
}
