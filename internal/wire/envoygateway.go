package wire

import (
	"errors"
	"fmt"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headgate.dev/headgate/api/v1alpha1"
)

var gatewayKind = schema.GroupKind{Group: v1alpha1.GatewayGroup, Kind: v1alpha1.KindGateway}

// EnvoyGateway wires Gateways by patching what Envoy Gateway generates for them. Its SecurityPolicy
// would not do: a route has just one, which runs before authentication and forwards no metadata.
type EnvoyGateway struct {
	Link
	// HTTP3 says that the HTTPS listeners also serve QUIC, from listeners of their own.
	HTTP3 bool
	// NameSchemeV2 says that Envoy Gateway runs with the flag XDSNameSchemeV2.
	NameSchemeV2 bool
}

type gateway struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Listeners []listener `json:"listeners"`
	} `json:"spec"`
}

type listener struct {
	Name     string `json:"name"`
	Protocol string `json:"protocol"`
	Port     int    `json:"port"`
}

// gatewayPatch is what to patch for one Gateway, under the names that Envoy Gateway gives it.
type gatewayPatch struct {
	Namespace, Name string
	Listeners       []string
	RouteTables     []routeTable
}

// A routeTable is an Envoy RouteConfiguration.
type routeTable struct {
	Name    string
	Context map[string]string
	// Sections are the Gateway's listeners, if several share the table.
	Sections []section
}

type section struct {
	Name    string
	Context map[string]string
}

// Render returns an EnvoyPatchPolicy for each Gateway in the manifests.
func (e EnvoyGateway) Render(manifests io.Reader) (string, error) {
	if err := e.validate(); err != nil {
		return "", err
	}
	objects, err := readObjects(manifests, gatewayKind)
	if err != nil {
		return "", err
	}
	var patches []gatewayPatch
	for _, object := range objects {
		g, err := readGateway(object)
		if err != nil {
			return "", fmt.Errorf("%s: %w", describe(object), err)
		}
		patches = append(patches, e.patch(g))
	}
	return render("envoygateway.tmpl", struct {
		EnvoyGateway
		Gateways []gatewayPatch
	}{e, patches})
}

// readGateway keeps only the listeners that carry HTTP.
func readGateway(object unstructured.Unstructured) (g gateway, err error) {
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &g); err != nil {
		return g, err
	}
	g.Spec.Listeners = slices.DeleteFunc(g.Spec.Listeners, func(l listener) bool {
		return l.Protocol != "HTTP" && l.Protocol != "HTTPS"
	})
	return g, g.validate()
}

func (g gateway) validate() error {
	switch {
	case g.Namespace == "":
		return errors.New("it has no namespace; add one, or read it from the cluster with kubectl get -o yaml")
	case !isNamespace(g.Namespace) || !isObjectName(g.Name):
		return errors.New("its namespace or name is not valid")
	case len(g.Spec.Listeners) == 0:
		return errors.New("it has no HTTP or HTTPS listener, and Headgate limits only those")
	}
	for _, l := range g.Spec.Listeners {
		if !isObjectName(l.Name) || l.Port < 1 || l.Port > 65535 {
			return fmt.Errorf("the listener %q needs a valid name and port", l.Name)
		}
	}
	return nil
}

// Envoy Gateway makes one Envoy listener for each port. On it, plain HTTP has one route table,
// and HTTPS has one for each of the Gateway's listeners.
func (e EnvoyGateway) patch(g gateway) gatewayPatch {
	patch := gatewayPatch{Namespace: g.Namespace, Name: g.Name}
	for _, sharers := range g.listenersByPort() {
		first := sharers[0]
		patch.Listeners = append(patch.Listeners, e.xdsName(g.path(first), "tcp", first.Port))
		if first.Protocol == "HTTP" {
			patch.RouteTables = append(patch.RouteTables, g.routeTable(e.xdsName(g.path(first), "http", first.Port), sharers...))
			continue
		}
		if e.HTTP3 {
			patch.Listeners = append(patch.Listeners, e.xdsName(g.path(first)+"-quic", "udp", first.Port))
		}
		for _, l := range sharers {
			patch.RouteTables = append(patch.RouteTables, g.routeTable(g.path(l), l))
		}
	}
	return patch
}

// xdsName picks between Envoy Gateway's two ways of naming what belongs to a port.
func (e EnvoyGateway) xdsName(byFirstListener, protocol string, port int) string {
	if e.NameSchemeV2 {
		return fmt.Sprintf("%s-%d", protocol, port)
	}
	return byFirstListener
}

func (g gateway) listenersByPort() (groups [][]listener) {
	for _, l := range g.Spec.Listeners {
		if i := slices.IndexFunc(groups, func(group []listener) bool { return group[0].Port == l.Port }); i >= 0 {
			groups[i] = append(groups[i], l)
		} else {
			groups = append(groups, []listener{l})
		}
	}
	return groups
}

func (g gateway) routeTable(name string, sharers ...listener) routeTable {
	if len(sharers) == 1 {
		return routeTable{Name: name, Context: gatewayContext(g.path(sharers[0]))}
	}
	table := routeTable{Name: name, Context: gatewayContext(g.Namespace + "/" + g.Name)}
	for _, l := range sharers {
		table.Sections = append(table.Sections, section{l.Name, gatewayContext(g.path(l))})
	}
	return table
}

func (g gateway) path(l listener) string {
	return g.Namespace + "/" + g.Name + "/" + l.Name
}

func gatewayContext(path string) map[string]string { return map[string]string{"gateway": path} }
