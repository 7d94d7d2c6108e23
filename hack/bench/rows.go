package main

import (
	"fmt"
	"slices"
	"strings"

	"headgate.dev/headgate/hack/bench/load"
)

// A row is one kind of work, which each server that can do it is given in turn.
type row struct {
	name, about string
	// policy names the limits in the files under limits/.
	policy string
	// perDay is set if the policy is one daily limit by key, which every peer can express.
	perDay uint64
	// maxKeys is set if the row uses fewer keys than -keys.
	maxKeys int
	denied  bool
	// shared counts in a Valkey of each server's own, on the same core.
	shared bool
	// inFlight is set if the row does not follow -in-flight.
	inFlight int

	// An extra row measures something that only Headgate does.
	extra        bool
	rawHeaders   bool
	throughEnvoy bool
	cluster      bool
}

var allRows = []row{
	{name: "one", about: "one limit by key", policy: "one", perDay: 1e9},
	{name: "three", about: "a second and a day by key, and a minute for all", policy: "three"},
	{name: "flood", about: "1,000 clients that are over their limit", policy: "flood", perDay: 1, maxKeys: 1000, denied: true},
	{name: "shared-one", about: "one limit by key, on Valkey", policy: "one", perDay: 1e9, shared: true},
	{name: "shared-three", about: "three limits, on Valkey", policy: "three", shared: true},
	{name: "shared-flood", about: "1,000 clients that are over their limit, on Valkey", policy: "flood", perDay: 1, maxKeys: 1000, denied: true, shared: true},
	{name: "shared-lone", about: "one limit on Valkey, with one call in flight", policy: "one", perDay: 1e9, maxKeys: 1000, shared: true, inFlight: 1},
	{name: "sliding", about: "a sliding window", policy: "sliding", extra: true},
	{name: "cel", about: "a key from a CEL expression", policy: "cel", extra: true},
	{name: "raw", about: "one limit, with Envoy's raw headers", policy: "one", extra: true, rawHeaders: true},
	{name: "envoy", about: "one limit, behind a real Envoy that shares the load's core", policy: "one", extra: true, throughEnvoy: true},
	{name: "shared-sliding", about: "a sliding window, on Valkey", policy: "sliding", extra: true, shared: true},
	{name: "cluster", about: "one limit, on a Valkey Cluster of one node", policy: "one", extra: true, shared: true, cluster: true},
}

// pickRows reads a list of names, where "memory", "shared" and "extra" stand for a set.
func pickRows(list string) (picked []row, err error) {
	for name := range strings.SplitSeq(list, ",") {
		matching := slices.DeleteFunc(slices.Clone(allRows), func(r row) bool { return name != r.name && name != r.set() })
		if len(matching) == 0 {
			return nil, fmt.Errorf("no row is called %q; -help lists them", name)
		}
		picked = append(picked, matching...)
	}
	return picked, nil
}

func rowsHelp() string {
	var help strings.Builder
	help.WriteString("the rows or sets of rows to run, separated by commas")
	for _, r := range allRows {
		fmt.Fprintf(&help, "\n  %-14s %-6s %s", r.name, r.set(), r.about)
	}
	return help.String() + "\n"
}

func (r row) set() string {
	switch {
	case r.extra:
		return "extra"
	case r.shared:
		return "shared"
	}
	return "memory"
}

func (r row) verdict() load.Verdict {
	if r.denied {
		return load.Denied
	}
	return load.Allowed
}
