package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/internal/policyfile"
	"headgate.dev/headgate/internal/server"
	"headgate.dev/headgate/limiters"
)

type serveFlags struct {
	server.Options
	policies        string
	kubernetes      kubernetesFlags
	store           storeFlags
	trustedProxies  []string
	onUnknownPolicy string
	logLevel        string
	logFormat       string
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve (--policies PATH | --kubernetes)",
		Short: "Answer Envoy's checks",
		Long: `Answer Envoy's ext_authz checks, by policies from files or from a cluster.

Policies are reloaded when they change, and usage is kept. An invalid edit leaves
that policy's last valid spec in force; an invalid file at the start is fatal.

Point Envoy's ext_authz filter at --listen, and name policies in each route's
context extension "policy". For concurrency limits, send Envoy's gRPC access log
there too: it tells when a request has ended. config/envoy/envoy.yaml does both.

On SIGTERM the server reports not ready, goes on answering for --drain-delay, then
answers its waiters and exits.`,
		Example: `  # Serve a file, or a folder of them
  headgate serve --policies policy.yaml

  # Behind a load balancer, take the client's address from X-Forwarded-For
  headgate serve --policies policies/ --trusted-proxies 10.0.0.0/8

  # Run several replicas that admit one limit between them
  headgate serve --policies policies/ --store valkey://valkey.example:6379

  # Serve the policies of the cluster that kubectl is using
  kubectl apply -f config/crd
  headgate serve --kubernetes`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("serve takes no arguments; see --policies and --store in %s --help", cmd.CommandPath())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return f.serve(cmd.Context(), cmd.ErrOrStderr()) },
	}
	f.define(cmd)
	return cmd
}

func (f *serveFlags) define(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.policies, "policies", "", "serve the policies in this file or folder `PATH`")
	f.kubernetes.define(flags)

	flags.StringVar(&f.Listen, "listen", "127.0.0.1:9001", "`ADDRESS` for gRPC: ext_authz, the access log and health")
	flags.StringVar(&f.MetricsListen, "metrics-listen", "127.0.0.1:9002", "`ADDRESS` for /metrics, /healthz and /readyz")
	flags.StringVar(&f.AdminListen, "admin-listen", defaultAdminAddress, "`ADDRESS` for explain, inspect, reset, top and /debug/pprof/; keep it on loopback")
	flags.StringVar(&f.TLS.Cert, "tls-cert-file", "", "a PEM `FILE` with a certificate, to serve gRPC over TLS")
	flags.StringVar(&f.TLS.Key, "tls-key-file", "", "a PEM `FILE` with that certificate's key")
	flags.StringVar(&f.TLS.ClientCA, "tls-client-ca-file", "", "a PEM `FILE` with authorities, to require a client certificate from one of them")

	flags.StringSliceVar(&f.trustedProxies, "trusted-proxies", nil, trustedProxiesHelp)
	flags.StringVar(&f.onUnknownPolicy, "on-unknown-policy", "deny", "when a route names an unknown policy: `deny|allow`, to answer 500 or to ignore that name")
	flags.IntVar(&f.MaxPartitions, "max-partitions", limiters.DefaultMaxPartitions, "the most counters in memory; at the cap, little-used ones are dropped")
	flags.IntVar(&f.MaxWaiters, "max-waiters", defaultMaxWaiters, "the most requests that wait at once; a partition may have half, and a namespace three quarters")

	f.store.define(flags)

	flags.DurationVar(&f.DrainDelay, "drain-delay", 0, "how long to go on answering after SIGTERM, while traffic moves away")
	flags.DurationVar(&f.DrainTimeout, "drain-timeout", 10*time.Second, "how long checks in flight then have to finish")
	flags.StringVar(&f.logLevel, "log-level", "info", "the least that is logged: `debug|info|warn|error`")
	flags.StringVar(&f.logFormat, "log-format", "json", "the log's format: `json|text`")
}

func (f *serveFlags) serve(ctx context.Context, stderr io.Writer) (err error) {
	if err := f.validate(); err != nil {
		return err
	}
	if f.Log, err = newLogger(stderr, f.logLevel, f.logFormat); err != nil {
		return err
	}
	if f.TrustedProxies, err = parseTrustedProxies(f.trustedProxies); err != nil {
		return err
	}
	f.AllowUnknown = f.onUnknownPolicy == "allow"
	if err := f.chooseSource(); err != nil {
		return err
	}
	if f.Shared, err = f.store.open(f.Log); err != nil {
		return err
	} else if f.Shared != nil {
		defer f.Shared.Close()
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	f.Log.Info("starting", "version", buildVersion(), "rootNamespace", f.RootNamespace)
	return server.Run(ctx, f.Options)
}

func (f *serveFlags) validate() error {
	switch {
	case f.kubernetes.enabled == (f.policies != ""):
		return errors.New("say where the policies are, with one of --policies PATH and --kubernetes; see headgate serve --help")
	case f.onUnknownPolicy != "deny" && f.onUnknownPolicy != "allow":
		return fmt.Errorf("--on-unknown-policy is %q, and must be deny or allow", f.onUnknownPolicy)
	case f.MaxPartitions < 1 || f.MaxWaiters < 1:
		return errCaps
	case f.DrainDelay < 0 || f.DrainTimeout <= 0:
		return errors.New("--drain-delay must not be negative, and --drain-timeout must be above 0")
	}
	return f.kubernetes.validate()
}

func (f *serveFlags) chooseSource() error {
	if f.kubernetes.enabled {
		err := f.kubernetes.complete(f.Log)
		f.RootNamespace, f.OpenSource = f.kubernetes.RootNamespace, f.kubernetes.open
		return err
	}
	f.RootNamespace = metav1.NamespaceDefault
	f.OpenSource = func(publish func([]*policy.Policy), _ server.Stores) (server.Source, error) {
		return policyfile.Open(f.policies, f.Log, publish)
	}
	return nil
}

func newLogger(out io.Writer, levelName, format string) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(levelName)); err != nil {
		return nil, fmt.Errorf("--log-level is %q, and must be debug, info, warn or error", levelName)
	}
	options := &slog.HandlerOptions{Level: level}
	switch format {
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	}
	return nil, fmt.Errorf("--log-format is %q, and must be json or text", format)
}
