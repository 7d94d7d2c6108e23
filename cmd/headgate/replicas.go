package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"headgate.dev/headgate/internal/admin"
	"headgate.dev/headgate/internal/pods"
)

const (
	defaultAdminAddress   = "127.0.0.1:9003"
	defaultRequestTimeout = 10 * time.Second

	whichServerHelp = `This asks the server on this machine, or those that --server names. With any of
-k, -n, --context, --kubeconfig and --release it asks a cluster instead: it finds
Headgate's Pods, forwards their admin ports and merges their answers. If a replica
cannot be reached or refuses, it says so and exits with status 1.`
)

// replicaFlags says which servers a command asks. A cluster is asked only if a flag says
// so, as a reset must never reach production because a local server happens to be down.
type replicaFlags struct {
	servers                                 []string
	kubernetes                              bool
	kubeconfig, context, namespace, release string
	timeout                                 time.Duration

	all, cluster *pflag.FlagSet
	// These last from one refresh of a live view to the next.
	config *rest.Config
	query  pods.Query
	fleet  admin.Fleet
	known  map[pods.Pod]*admin.Replica
}

func (f *replicaFlags) define(cmd *cobra.Command, timeout time.Duration) {
	f.all, f.cluster = pflag.NewFlagSet("replicas", pflag.ContinueOnError), pflag.NewFlagSet("cluster", pflag.ContinueOnError)
	f.all.SortFlags, f.cluster.SortFlags = false, false
	f.cluster.BoolVarP(&f.kubernetes, "kubernetes", "k", false, "ask the cluster that kubectl is using")
	f.cluster.StringVarP(&f.namespace, "namespace", "n", "", "ask the cluster's Headgate that runs in this `NAMESPACE` (default the kubeconfig's, or else the only one)")
	f.cluster.StringVar(&f.context, "context", "", "ask the cluster of this kubeconfig context `NAME`")
	f.cluster.StringVar(&f.kubeconfig, "kubeconfig", "", "ask the cluster of this kubeconfig `FILE`")
	f.cluster.StringVar(&f.release, "release", "", "ask the cluster's Helm release of this `NAME`, if there are several")
	f.all.StringSliceVar(&f.servers, "server", []string{defaultAdminAddress}, "the `HOST:PORT` of a server's --admin-listen; repeat it for several replicas")
	f.all.AddFlagSet(f.cluster)
	f.all.DurationVar(&f.timeout, "request-timeout", timeout, "how long each replica has to answer")
	cmd.Flags().AddFlagSet(f.all)
	completeFlag(cmd, "context", f.completeContext)
	completeFlag(cmd, "server", cobra.NoFileCompletions)
	completeFlag(cmd, "namespace", cobra.NoFileCompletions)
	completeFlag(cmd, "release", cobra.NoFileCompletions)
}

// firstGiven returns the name of a flag of the set that was given, or "".
func firstGiven(flags *pflag.FlagSet) (name string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if name == "" && flag.Changed && flag.Value.String() != "false" {
			name = flag.Name
		}
	})
	return name
}

// find returns the replicas as they are now.
func (f *replicaFlags) find(ctx context.Context) (fleet admin.Fleet, err error) {
	switch clusterFlag := firstGiven(f.cluster); {
	case f.timeout <= 0:
		return nil, errors.New("--request-timeout must be above 0")
	case clusterFlag != "" && f.all.Changed("server"):
		return nil, fmt.Errorf("--server names a server and --%s a cluster; give only one", clusterFlag)
	case clusterFlag != "":
		f.fleet, err = f.findPods(ctx)
	case f.fleet == nil:
		f.fleet, err = f.namedServers()
	}
	return f.fleet, err
}

func (f *replicaFlags) namedServers() (fleet admin.Fleet, err error) {
	var addresses []string
	for _, server := range f.servers {
		address := strings.TrimSuffix(strings.TrimPrefix(server, "http://"), "/")
		if _, _, err := net.SplitHostPort(address); err != nil || strings.Contains(address, "/") {
			return nil, fmt.Errorf("--server is %q, and must be HOST:PORT, such as %s", server, defaultAdminAddress)
		}
		if !slices.Contains(addresses, address) {
			addresses, fleet = append(addresses, address), append(fleet, admin.ReplicaAt(address, f.timeout))
		}
	}
	if len(fleet) == 0 {
		return nil, errors.New("--server is empty, and must be HOST:PORT")
	}
	return fleet, nil
}

func (f *replicaFlags) findPods(ctx context.Context) (fleet admin.Fleet, err error) {
	if err := f.loadKubeconfig(); err != nil {
		return nil, err
	}
	client, err := corev1client.NewForConfig(f.config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	found, err := pods.Find(ctx, client, f.query)
	if err != nil {
		return nil, err
	}
	f.query = pods.Query{Namespace: found[0].Namespace, Release: found[0].Release}
	known := map[pods.Pod]*admin.Replica{}
	for _, pod := range found {
		if known[pod] = f.known[pod]; known[pod] == nil {
			known[pod] = admin.NewReplica(pod.Name, f.timeout, func(ctx context.Context) (net.Conn, error) { return pod.Dial(ctx, f.config) })
		}
		fleet = append(fleet, known[pod])
	}
	f.known = known
	return fleet, nil
}

func (f *replicaFlags) loader() clientcmd.ClientConfig {
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.context}
	overrides.Context.Namespace = f.namespace
	return kubeconfigLoader(f.kubeconfig, overrides)
}

func (f *replicaFlags) loadKubeconfig() error {
	if f.config != nil {
		return nil
	}
	loader := f.loader()
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("found no cluster: set KUBECONFIG, or give --kubeconfig")
	}
	if err == nil {
		f.query.Namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	f.config, f.query.Elsewhere, f.query.Release = config, f.namespace == "", f.release
	return nil
}

// withHint tells somebody who meant a cluster why this machine was asked.
func (f *replicaFlags) withHint(err error) error {
	if errors.Is(err, admin.ErrUnreachable) && f.config == nil && !f.all.Changed("server") {
		return fmt.Errorf("%w\nfor a cluster, add -k or -n NAMESPACE; for another server, --server HOST:PORT", err)
	}
	return err
}
