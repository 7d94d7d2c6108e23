package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"

	"headgate.dev/headgate/controllers"
	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/internal/server"
)

const defaultInstance = "headgate"

// kubernetesFlags says which cluster to serve, and names Headgate's objects there.
type kubernetesFlags struct {
	controllers.Options
	enabled    bool
	kubeconfig string
	dependent  *pflag.FlagSet // the flags that go with --kubernetes
}

func (f *kubernetesFlags) define(all *pflag.FlagSet) {
	all.BoolVar(&f.enabled, "kubernetes", false, "serve the cluster's policies, and report their status")
	flags := pflag.NewFlagSet("kubernetes", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "with --kubernetes, the kubeconfig `FILE` (default as for kubectl, or else the Pod's service account)")
	flags.StringVar(&f.RootNamespace, "root-namespace", "", "with --kubernetes, the `NAMESPACE` of global policies, bare names and Headgate's own objects (default the Pod's, or the kubeconfig's)")
	flags.StringVar(&f.Instance, "instance", defaultInstance, "with --kubernetes, the `NAME` that the replicas share, which begins the names of their Leases")
	flags.StringSliceVar(&f.JWKSHosts, "jwks-hosts", nil, "with --kubernetes, the `HOSTS` that a policy's jwksURI may name, as host or host:port (default none)")
	flags.StringVar(&f.Webhook.Listen, "webhook-listen", "", "with --kubernetes, the `ADDRESS` for the validating webhook (default off)")
	flags.StringVar(&f.Webhook.Service, "webhook-service", "", "the `NAME` of the webhook's Service (default INSTANCE-webhook)")
	flags.StringVar(&f.Webhook.Secret, "webhook-secret", "", "the `NAME` of the Secret for the webhook's certificate (default INSTANCE-webhook)")
	flags.StringVar(&f.Webhook.Configuration, "webhook-configuration", "", "the `NAME` of the ValidatingWebhookConfiguration (default INSTANCE)")
	all.AddFlagSet(flags)
	f.dependent = flags
}

func (f *kubernetesFlags) validate() (err error) {
	f.dependent.VisitAll(func(flag *pflag.Flag) {
		switch {
		case !flag.Changed:
		case !f.enabled:
			err = fmt.Errorf("--%s goes with --kubernetes", flag.Name)
		case strings.HasPrefix(flag.Name, "webhook-") && flag.Value.String() != "" && f.Webhook.Listen == "":
			err = fmt.Errorf("--%s goes with --webhook-listen", flag.Name)
		}
	})
	if faults := validation.IsDNS1123Label(f.Instance); err == nil && len(faults) > 0 {
		return fmt.Errorf("--instance is %q: %s", f.Instance, faults[0])
	}
	return err
}

// complete fills in what the flags leave to the kubeconfig, the environment and each other.
func (f *kubernetesFlags) complete(log *slog.Logger) (err error) {
	f.Log = log
	f.PodName, f.PodUID = os.Getenv("POD_NAME"), types.UID(os.Getenv("POD_UID"))
	if (f.PodName == "") != (f.PodUID == "") {
		return errors.New("set both POD_NAME and POD_UID, or neither")
	}
	if err := limitMemory(); err != nil {
		return err
	}
	f.Webhook.Service = cmp.Or(f.Webhook.Service, f.Instance+"-webhook")
	f.Webhook.Secret = cmp.Or(f.Webhook.Secret, f.Instance+"-webhook")
	f.Webhook.Configuration = cmp.Or(f.Webhook.Configuration, f.Instance)

	loader := kubeconfigLoader(f.kubeconfig, &clientcmd.ConfigOverrides{})
	if f.Config, err = loader.ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return errors.New("found no cluster: set KUBECONFIG, give --kubeconfig, or run in a Pod")
	}
	if err == nil && f.RootNamespace == "" {
		f.RootNamespace, _, err = loader.Namespace()
	}
	if err != nil {
		return fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	return nil
}

func (f *kubernetesFlags) open(publish func([]*policy.Policy), stores server.Stores) (server.Source, error) {
	f.Publish, f.Stores = publish, stores
	return controllers.New(f.Options)
}

// kubeconfigLoader finds a kubeconfig as kubectl does. The path may be empty.
func kubeconfigLoader(path string, overrides *clientcmd.ConfigOverrides) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}
