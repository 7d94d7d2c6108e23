package rig

import (
	"encoding/json"
	"net/url"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"
)

// JSON pointers to the parts of config/envoy/envoy.yaml.
const (
	ListenerPath       = "/static_resources/listeners/0"
	ManagerPath        = ListenerPath + "/filter_chains/0/filters/0/typed_config"
	RoutesPath         = ManagerPath + "/route_config/virtual_hosts/0/routes"
	ExtAuthzPath       = ManagerPath + "/http_filters/0/typed_config"
	BackendClusterPath = "/static_resources/clusters/0"
	ChecksClusterPath  = "/static_resources/clusters/1"
	LogsClusterPath    = "/static_resources/clusters/2"

	// ContextPath points to the context extensions of the last route, which is the file's own.
	ContextPath = RoutesPath + "/-1" + contextOfRoute

	contextOfRoute = "/typed_per_filter_config/headgate/check_settings/context_extensions"
)

// routeHeader picks one of the routes that ExtraRoute adds.
const routeHeader = "X-Rig-Route"

// An Object is a JSON object.
type Object = map[string]any

// An Edit changes Envoy's configuration. It is a JSON Patch (RFC 6902).
type Edit []Object

// Apply edits YAML or JSON, and returns JSON.
func (e Edit) Apply(config []byte) ([]byte, error) {
	operations, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return nil, err
	}
	if config, err = yaml.YAMLToJSON(config); err != nil {
		return nil, err
	}
	return patch.Apply(config)
}

// Set sets a field, or inserts into a list.
func Set(path string, value any) Edit { return Edit{{"op": "add", "path": path, "value": value}} }

// Remove removes a field.
func Remove(path string) Edit { return Edit{{"op": "remove", "path": path}} }

// Route makes the default route name these policies in place of default/api.
func Route(policies string) Edit { return Set(ContextPath, policyContext(policies)) }

// ExtraRoute adds a route that names these policies. A Request takes it by having them as its Route.
func ExtraRoute(policies string) Edit {
	const added = RoutesPath + "/0"
	return slices.Concat(
		Edit{{"op": "copy", "from": RoutesPath + "/-1", "path": added}},
		Set(added+"/match/headers", []Object{{"name": routeHeader, "string_match": Object{"exact": routeID(policies)}}}),
		Set(added+contextOfRoute, policyContext(policies)),
	)
}

// RawHeaders chooses between Envoy's two ways of sending a request's headers.
func RawHeaders(raw bool) Edit { return Set(ExtAuthzPath+"/encode_raw_headers", raw) }

// FailClosed turns a check that fails into a 503, so that it cannot be mistaken for a pass.
func FailClosed() Edit { return Set(ExtAuthzPath+"/failure_mode_allow", false) }

func policyContext(policies string) Object {
	if policies == "" {
		return Object{}
	}
	return Object{"policy": policies}
}

// routeID is never empty and has no spaces, which a header would lose.
func routeID(policies string) string { return "to-" + url.QueryEscape(policies) }
