package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headgate.dev/headgate/internal/admin"
	"headgate.dev/headgate/internal/identity"
	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/limiters"
)

type explainFlags struct {
	adminFlags
	curl curlFlags

	paths, trustedProxies []string
	rootNamespace         string
	offline               *pflag.FlagSet // the flags that go with --policies
}

func newExplainCommand() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain URL",
		Short: "Show how a request would be decided, and why",
		Long: `Show which policies apply to a request, which limits and overrides match and why
the others do not, the client IP, the key, the cost and the verdict. The server's
own code decides. Nothing is charged, and the URL is never fetched.

Describe the request as you would to curl. Nothing that a client sends picks a
policy, so also say what Envoy's route would: --policy for the policies that it
names, and --route or --gateway for targetRefs. Global policies always apply.

With --policies it needs no server, and nothing has been used yet. Every policy in
the files then applies, unless you say what the route would.

` + whichServerHelp,
		Example: `  # Try a policy before it bites
  headgate explain --policies policy.yaml -X POST https://shop.example/login

  # Why is this customer refused in the cluster?
  headgate explain https://shop.example/orders -k --policy shop/api \
    -H 'X-Api-Key: k-1234' --client-ip 203.0.113.7

  # Which address counts behind a load balancer?
  headgate explain / --policies policies/ --trusted-proxies 10.0.0.0/8 \
    --client-ip 10.1.2.3 -H 'X-Forwarded-For: 203.0.113.7'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one URL, as in: headgate explain https://shop.example/orders --policy shop/api")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              f.run,
	}
	f.defineAll(cmd)
	return cmd
}

func (f *explainFlags) defineAll(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	f.curl.define(cmd)
	completeFlag(cmd, "policy", f.completeRoutePolicy)
	f.offline = pflag.NewFlagSet("offline", pflag.ContinueOnError)
	f.offline.SortFlags = false
	f.offline.StringArrayVar(&f.paths, "policies", nil, "ask no server, but the policies in this file or folder `PATH`")
	f.offline.StringSliceVar(&f.trustedProxies, "trusted-proxies", nil, "with --policies, the `CIDRS` that serve would be given")
	f.offline.StringVar(&f.rootNamespace, "root-namespace", metav1.NamespaceDefault, "with --policies, the `NAMESPACE` of global policies and bare names")
	cmd.Flags().AddFlagSet(f.offline)
	f.output.define(cmd)
	f.define(cmd, defaultRequestTimeout)
}

func (f *explainFlags) run(cmd *cobra.Command, args []string) error {
	request, err := f.curl.request(args[0])
	switch {
	case err != nil:
		return err
	case len(f.paths) == 0 && firstGiven(f.offline) != "":
		return fmt.Errorf("--%s goes with --policies; a server has its own", firstGiven(f.offline))
	case len(f.paths) == 0:
		return f.ask(cmd, func(ctx context.Context, fleet admin.Fleet) adminReport { return fleet.Explain(ctx, request) })
	case firstGiven(f.all) != "":
		return fmt.Errorf("--policies asks no server, so it cannot go with --%s", firstGiven(f.all))
	}
	explanation, err := f.explainFiles(cmd, request)
	if err != nil {
		return err
	}
	return f.print(cmd, &admin.ExplainReport{Explanation: explanation})
}

func (f *explainFlags) explainFiles(cmd *cobra.Command, request admin.Request) (admin.Explanation, error) {
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	identities := identity.NewRegistry(nil, log)
	defer identities.Close()
	engine, err := f.loadEngine(cmd, identities, log)
	if err != nil {
		return admin.Explanation{}, err
	}
	keysArrive, cancel := context.WithTimeout(cmd.Context(), f.timeout)
	defer cancel()
	identities.Ready(keysArrive)
	if f.curl.describesRoute() {
		return admin.Explain(cmd.Context(), engine, request)
	}
	return admin.ExplainUnderAll(cmd.Context(), engine, request)
}

func (f *explainFlags) loadEngine(cmd *cobra.Command, identities *identity.Registry, log *slog.Logger) (*policy.Engine, error) {
	policies, err := loadPolicies(cmd, f.paths, f.rootNamespace)
	if err != nil {
		return nil, err
	}
	options := policy.Options{
		Store: limiters.NewMemory(limiters.MemoryOptions{}), Identities: identities,
		RootNamespace: f.rootNamespace, MaxWaiters: defaultMaxWaiters, Log: log,
	}
	if options.TrustedProxies, err = parseTrustedProxies(f.trustedProxies); err != nil {
		return nil, err
	}
	engine := policy.NewEngine(options)
	engine.Swap(policies)
	return engine, nil
}

func (f *explainFlags) completeRoutePolicy(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(f.paths) == 0 {
		return f.completePolicy(cmd, nil, typed)
	}
	return completeFromFiles(f.paths, f.rootNamespace)
}
