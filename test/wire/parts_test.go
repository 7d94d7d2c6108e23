package wire

import (
	"net/netip"

	"headgate.dev/headgate/test/rig"
)

const (
	typePrefix   = "type.googleapis.com/envoy.extensions."
	clustersPath = "/static_resources/clusters"
	filtersPath  = rig.ManagerPath + "/http_filters"
)

// typed returns one of Envoy's extensions.
func typed(name, kind string, config rig.Object) rig.Object {
	config["@type"] = typePrefix + kind
	return rig.Object{"name": name, "typed_config": config}
}

func cluster(name string, addr netip.AddrPort) rig.Object {
	return rig.Object{"name": name, "load_assignment": rig.Object{
		"cluster_name": name,
		"endpoints":    []rig.Object{{"lb_endpoints": rig.Endpoints(addr)}},
	}}
}

func grpcCluster(name string, addr netip.AddrPort) rig.Object {
	const options = "upstreams.http.v3.HttpProtocolOptions"
	c := cluster(name, addr)
	c["typed_extension_protocol_options"] = rig.Object{"envoy.extensions." + options: rig.Object{
		"@type":                typePrefix + options,
		"explicit_http_config": rig.Object{"http2_protocol_options": rig.Object{}},
	}}
	return c
}

// usersLog adds an access log of the user's own, which holds each request's path.
func usersLog() rig.Edit {
	return rig.Set(rig.ManagerPath+"/access_log/0", typed("own", "access_loggers.stream.v3.StdoutAccessLog", rig.Object{}))
}

// at follows fields down from an object, and returns nil if one is missing.
func at(object rig.Object, fields ...string) rig.Object {
	for _, field := range fields {
		object, _ = object[field].(rig.Object)
	}
	return object
}

// walk visits every object within a value.
func walk(value any, visit func(rig.Object)) {
	switch value := value.(type) {
	case rig.Object:
		visit(value)
		for _, field := range value {
			walk(field, visit)
		}
	case []any:
		for _, item := range value {
			walk(item, visit)
		}
	}
}
