package main

//go:generate sh -c "trap 'rm -f envoy.next' EXIT; go run . wire envoy >envoy.next && mv envoy.next ../../config/envoy/envoy.yaml"

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headgate.dev/headgate/internal/wire"
)

// Where `helm install headgate --namespace headgate` puts Headgate.
const (
	chartNamespace = "headgate"
	chartService   = "headgate"
	chartPort      = 9001
)

var chartReplicas = wire.Address{Host: chartService + "-headless." + chartNamespace + ".svc", Port: chartPort}

func newWireCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wire PLATFORM",
		Short: "Print the configuration that attaches Headgate to a gateway",
		Long: `Print the configuration that makes a gateway ask Headgate about each request.
It changes nothing itself: read the output, then apply it or commit it.

The check runs after the gateway's own authentication, with a timeout that leaves
room for queues. While Headgate is down, traffic passes, unless you ask for
--fail-closed. What a platform cannot do is said at the top of its output.`,
		Example: `  headgate wire envoy --backend 127.0.0.1:3000 >envoy.yaml
  kubectl get gateway -n edge public -o yaml | headgate wire envoy-gateway - | kubectl apply -f -
  headgate wire istio -n shop -l app=orders --policy shop/orders | kubectl apply -f -
  kubectl get httpproxy -n shop web -o yaml | headgate wire contour - --policy shop/web | kubectl apply -f -`,
		// Otherwise cobra prints the help and succeeds, even into a pipe to kubectl.
		RunE: func(*cobra.Command, []string) error {
			return errors.New("name a platform: envoy, envoy-gateway, istio or contour; see headgate wire --help")
		},
	}
	cmd.AddCommand(newWireEnvoyCommand(), newWireEnvoyGatewayCommand(), newWireIstioCommand(), newWireContourCommand())
	return cmd
}

func newWireEnvoyCommand() *cobra.Command {
	envoy := wire.Envoy{Listen: loopback(8080), Backends: []wire.Address{loopback(8000)}}
	cmd := &cobra.Command{
		Use:   "envoy",
		Short: "Print a bootstrap for a plain Envoy",
		Long: `Print a bootstrap for an Envoy with one listener, one route and one backend.

For an Envoy that you already have, carry over the parts named headgate: a filter,
its settings on each route, an access log and two clusters.`,
		Example: `  # In front of a server on this machine
  headgate wire envoy --backend 127.0.0.1:3000 >envoy.yaml
  envoy -c envoy.yaml

  # Smaller checks, with only the headers that policies read
  headgate wire envoy --send-header x-api-key,authorization

  # Two replicas, and a final cost that reads a response header
  headgate wire envoy --listen 0.0.0.0:8080 --backend llm.internal:80 --policy ai/tokens \
    --address 10.0.0.1:9001 --address 10.0.0.2:9001 --response-header x-tokens-used`,
		Args: cobra.NoArgs,
		RunE: printing(func(io.Reader) (string, error) { return envoy.Render() }),
	}
	flags := cmd.Flags()
	flags.Var(addressFlag{&envoy.Listen}, "listen", "where Envoy listens")
	flags.Var(&addressesFlag{list: &envoy.Backends}, "backend", "where requests that pass go; repeatable")
	definePolicies(flags, &envoy.Policies, "default/api")
	defineLink(flags, &envoy.Link, loopback(9001))
	defineHeaders(cmd, &envoy.Headers, metav1.NamespaceDefault)
	return cmd
}

func newWireEnvoyGatewayCommand() *cobra.Command {
	var gateway wire.EnvoyGateway
	cmd := &cobra.Command{
		Use:   "envoy-gateway FILE",
		Short: "Print an EnvoyPatchPolicy for each of Envoy Gateway's Gateways",
		Long: `Print an EnvoyPatchPolicy for each Gateway in FILE, or on standard input for "-".

After that, a policy's targetRefs are all that a team writes. They can name the
Gateway, one of its listeners, an HTTPRoute, a GRPCRoute or a route's rule. Your
SecurityPolicies and access logs stay in force, and the check runs after them.

Envoy Gateway must be installed with
  --set config.envoyGateway.extensionApis.enableEnvoyPatchPolicy=true
Run this again whenever a Gateway's listeners change. Gateways under mergeGateways
and the listeners of a ListenerSet are not supported.`,
		Example: `  kubectl get gateway -n edge public -o yaml | headgate wire envoy-gateway - | kubectl apply -f -
  kubectl get envoypatchpolicy -n edge    # Programmed must be True

  # From a manifest, for a repository that is applied by GitOps
  headgate wire envoy-gateway gateway.yaml --fail-closed >headgate.yaml`,
		Args: func(_ *cobra.Command, files []string) error {
			if len(files) != 1 {
				return errors.New("give one file with the Gateway to wire, or pipe it in:\n" +
					"  kubectl get gateway -n NAMESPACE NAME -o yaml | headgate wire envoy-gateway -")
			}
			return nil
		},
		//nolint:gocritic // the method value gateway.Render would copy the options before the flags are parsed
		RunE: printing(func(input io.Reader) (string, error) { return gateway.Render(input) }),
	}
	flags := cmd.Flags()
	flags.BoolVar(&gateway.HTTP3, "http3", false, "a ClientTrafficPolicy turns on HTTP/3, which would otherwise go unchecked")
	flags.BoolVar(&gateway.NameSchemeV2, "xds-name-scheme-v2", false, "Envoy Gateway runs with the runtime flag XDSNameSchemeV2")
	defineLink(flags, &gateway.Link, chartReplicas)
	defineHeaders(cmd, &gateway.Headers, chartNamespace)
	return cmd
}

func newWireIstioCommand() *cobra.Command {
	var istio wire.Istio
	cmd := &cobra.Command{
		Use:   "istio",
		Short: "Print an EnvoyFilter for a workload's sidecars or an ingress gateway",
		Long: `Print an EnvoyFilter that limits the HTTP requests to one workload.

On a sidecar, a policy can limit by the caller's mTLS identity, with
"by: [{principal: {}}]". Your AuthorizationPolicies, CUSTOM ones too, and your
access logs stay in force, and the check runs after them.

Wiring the same namespace and labels again replaces the earlier EnvoyFilter.
Ambient mode is not supported.`,
		Example: `  # Calls to the orders service
  headgate wire istio -n shop -l app=orders --policy shop/orders | kubectl apply -f -

  # Istio's ingress gateway
  headgate wire istio --ingress -n istio-system -l istio=ingressgateway --policy edge/per-ip

  # A Gateway API Gateway, to which policies can then attach by targetRefs
  headgate wire istio --ingress -n edge -l gateway.networking.k8s.io/gateway-name=public`,
		Args: cobra.NoArgs,
		RunE: printing(func(io.Reader) (string, error) { return istio.Render() }),
	}
	flags := cmd.Flags()
	flags.StringVarP(&istio.Namespace, "namespace", "n", "", "the workload's `namespace` (required)")
	flags.StringToStringVarP(&istio.Selector, "selector", "l", nil, "`labels` of the workload's Pods, as KEY=VALUE,... (required)")
	flags.BoolVar(&istio.Ingress, "ingress", false, "the workload is a gateway, and not a Pod with a sidecar")
	definePolicies(flags, &istio.Policies)
	defineLink(flags, &istio.Link, chartReplicas)
	defineHeaders(cmd, &istio.Headers, chartNamespace)
	return cmd
}

func newWireContourCommand() *cobra.Command {
	var contour wire.Contour
	var service string
	cmd := &cobra.Command{
		Use:   "contour [FILE]",
		Short: "Print an ExtensionService for Contour, and HTTPProxies that use it",
		Long: `Print an ExtensionService, and each root HTTPProxy in FILE ("-" for standard input)
with Headgate as its authorization server. Without FILE, comments show what to add
to an HTTPProxy or to Contour's configuration.

Contour has one authorization server for a host. An HTTPProxy that has its own is
refused. But this command cannot see Contour's globalExtAuth: if you use that, a
host that names Headgate is no longer authenticated by it.

Contour has no access-log stream, so a concurrency permit is held for the whole
leaseTimeout, and a final cost leaves the first charge. It does not retry checks,
and --fail-closed gives 403, not 503.`,
		Example: `  kubectl get httpproxy -n shop web -o yaml | headgate wire contour - --policy shop/web | kubectl apply -f -`,
		Args:    cobra.MaximumNArgs(1),
		RunE: printing(func(input io.Reader) (string, error) {
			contour.Namespace, contour.Service, _ = strings.Cut(service, "/")
			return contour.Render(input)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&service, "service", chartNamespace+"/"+chartService, "Headgate's Service, as `namespace/name`")
	flags.Uint16Var(&contour.Port, "port", chartPort, "that Service's gRPC `port`")
	definePolicies(flags, &contour.Policies)
	defineCheck(flags, &contour.Check)
	refuseHeaders(cmd, "Contour")
	return cmd
}

// printing runs render on the file that the command was given, or on nil. It prints all or nothing,
// as the output may be on its way to kubectl.
func printing(render func(input io.Reader) (string, error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, files []string) error {
		input, err := wireInput(cmd, files)
		if err != nil {
			return err
		}
		config, err := render(input)
		if err != nil {
			return err
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), config)
		return err
	}
}

func wireInput(cmd *cobra.Command, files []string) (io.Reader, error) {
	if len(files) == 0 {
		return nil, nil
	}
	if files[0] == "-" {
		return cmd.InOrStdin(), nil
	}
	content, err := os.ReadFile(files[0])
	return bytes.NewReader(content), err
}
