package test

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"headgate.dev/headgate/test/rig"
)

const metadataPrefix = "metadata: "

// A denial is what Headgate tells Envoy about a refusal.
type denial struct{ Policy, Limit, Partition string }

// logMetadata makes Envoy print Headgate's dynamic metadata, a line for each request.
func logMetadata() rig.Edit {
	return rig.Set(rig.ManagerPath+"/access_log/-", rig.Object{"name": "metadata", "typed_config": rig.Object{
		"@type": "type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StdoutAccessLog",
		"log_format": rig.Object{"text_format_source": rig.Object{
			"inline_string": metadataPrefix + "%DYNAMIC_METADATA(envoy.filters.http.ext_authz)%\n",
		}},
	}})
}

// metadata waits for Envoy to log n requests, and returns the metadata of each.
func (g *gateway) metadata(n int) []map[string]json.RawMessage {
	g.t.Helper()
	var lines [][]string
	eventually(g.t, "Envoy has logged every request", func() bool {
		lines = regexp.MustCompile(metadataPrefix+"(.*)\n").FindAllStringSubmatch(g.envoy.Log(), -1)
		return len(lines) == n
	})
	entries := make([]map[string]json.RawMessage, n)
	for i, line := range lines {
		if line[1] != "-" {
			must(g.t, json.Unmarshal([]byte(line[1]), &entries[i]))
		}
	}
	return entries
}

func readDenial(t *testing.T, encoded json.RawMessage, limit string) (d denial) {
	t.Helper()
	must(t, json.Unmarshal(encoded, &d))
	if d.Policy != "default/api" || d.Limit != limit || !regexp.MustCompile("^[0-9a-f]{32}$").MatchString(d.Partition) {
		t.Errorf("got the denial %+v, want default/api, %s and an id of 128 bits", d, limit)
	}
	return d
}

func TestADenialIsInEnvoysDynamicMetadata(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy(
		"{name: real, by: [{header: k}], fixedWindow: {limit: 2, window: 1h}}",
		"{name: trial, mode: Shadow, by: [{header: k}], fixedWindow: {limit: 1, window: 1h}}",
	), nil, logMetadata())
	g.expect(withHeader("K", "secret-a"), 200, 200, 429, 429)
	g.expect(withHeader("K", "secret-b"), 200, 200, 429)

	entries := g.metadata(7)
	for _, key := range []string{"headgate_denial", "headgate_shadow_denial", "headgate_lease"} {
		if entries[0][key] != nil {
			t.Errorf("a plain pass has %s: %s", key, entries[0][key])
		}
	}
	readDenial(t, entries[1]["headgate_shadow_denial"], "trial")
	a, again, b := readDenial(t, entries[2]["headgate_denial"], "real"),
		readDenial(t, entries[3]["headgate_denial"], "real"), readDenial(t, entries[6]["headgate_denial"], "real")
	if a != again || a == b {
		t.Errorf("one key gave the ids %s and %s, and another key %s", a.Partition, again.Partition, b.Partition)
	}
	if strings.Contains(g.envoy.Log(), "secret") {
		t.Error("a key's value is in the metadata")
	}
}

func TestEachLeaseHasAKeyOfItsOwn(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy("{name: busy, concurrency: {limit: 10}}"), nil, logMetadata())
	g.expect(rig.Request{}, 200, 200)

	entries := g.metadata(2)
	for _, entry := range entries {
		if string(entry["headgate_lease"]) != "true" {
			t.Errorf("headgate_lease is %q, want true", entry["headgate_lease"])
		}
		delete(entry, "ext_authz_duration") // Envoy's own, and not always there
	}
	first, second := slices.Sorted(maps.Keys(entries[0])), slices.Sorted(maps.Keys(entries[1]))
	if slices.Equal(first, second) {
		t.Errorf("two leases have the same keys: %v", first)
	}
}

func TestCELSeesFilterMetadataAndContextExtensions(t *testing.T) {
	t.Parallel()
	const when = `when: {cel: 'metadata["auth"]["plan"] == context["capped"]'}`
	planToMetadata := rig.Object{"name": "auth", "typed_config": rig.Object{
		"@type": "type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config",
		"request_rules": []rig.Object{
			{"header": "plan", "on_header_present": rig.Object{"metadata_namespace": "auth", "key": "plan"}},
		},
	}}
	g := serveFile(t, apiPolicy("{name: capped, "+when+", fixedWindow: {limit: 0, window: 1h}}"), nil,
		rig.Set(rig.ContextPath+"/capped", "free"),
		rig.Set(rig.ExtAuthzPath+"/metadata_context_namespaces", []string{"auth"}),
		rig.Set(rig.ManagerPath+"/http_filters/0", planToMetadata))
	g.expect(withHeader("Plan", "gold"), 200)
	g.expect(withHeader("Plan", "free"), 429)
	g.expect(rig.Request{}, 429) // no metadata is an error, so the limit applies
}
