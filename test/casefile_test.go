package test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

// A blackBoxCase is one entry of a file in testdata. It gets a server and an Envoy of its own.
type blackBoxCase struct {
	// Name says what must hold.
	Name     string
	Policies policySet
	// Route is the route's list of policies; by default every one that is not global.
	Route *string
	// Flags are more flags for serve.
	Flags []string
	// Timeout is Envoy's ext_authz timeout; by default 20s.
	Timeout string
	// RawHeaders pins Envoy's encode_raw_headers; by default the case runs both ways.
	RawHeaders *bool `yaml:"rawHeaders"`
	// Only is "memory" or "one replica", if the case holds for nothing else.
	Only  string
	Steps []step
}

// A step does one of Send, Start, Join, Sleep and Edit.
type step struct {
	// Send sends requests and waits for them. Start leaves them running and pauses 0.25 s.
	Send, Start *requests
	// Join waits for what was started. The end of the case does too.
	Join  bool
	Sleep seconds
	// Edit replaces the policy file and pauses 1 s, the time allowed for a reload.
	Edit policySet

	// Expect says how many replies have each status; "gone" counts clients that gave up.
	Expect map[string]int
	// Headers of the last reply: each is a value, [low, high], or null for absent.
	Headers map[string]yaml.Node
	// Body is a regular expression for the last reply's body.
	Body string
	// Seconds is [low, high] for the last request.
	Seconds *[2]seconds
}

// requests are alike, but for {i} in the path or a header, which is their number from 1.
type requests struct {
	Method, Path string
	Headers      map[string]headerValues
	Route        *string
	Times        int
	Parallel     int
	// Every is the time from one start to the next.
	Every seconds
	// GiveUp is the time until the client hangs up.
	GiveUp seconds `yaml:"giveUp"`
	// Hold is the time that the backend takes, and Reply its answer.
	Hold  seconds
	Reply struct {
		Status  int
		Headers map[string]string
	}
}

type seconds float64

func (s seconds) duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// headerValues is one value, or a list, which repeats the header.
type headerValues []string

func (v *headerValues) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*v = []string{node.Value}
		return nil
	}
	return node.Decode((*[]string)(v))
}

// A policySet is a map from name to spec, all in the namespace default. It keeps its order.
type policySet []namedSpec

type namedSpec struct {
	name, spec string
	global     bool
}

func (set *policySet) UnmarshalYAML(node *yaml.Node) error {
	for i := 0; i < len(node.Content); i += 2 {
		name, spec := node.Content[i], node.Content[i+1]
		var fields struct{ Global bool }
		if err := spec.Decode(&fields); err != nil {
			return err
		}
		spec.Style = yaml.FlowStyle
		flow, err := yaml.Marshal(spec)
		if err != nil {
			return err
		}
		*set = append(*set, namedSpec{name.Value, string(flow), fields.Global})
	}
	return nil
}

func (set policySet) file() string {
	var documents strings.Builder
	for _, p := range set {
		documents.WriteString(policyDocument(fmt.Sprintf("{name: %q}", p.name), p.spec))
	}
	return documents.String()
}

func (c blackBoxCase) defaultRoute() string {
	if c.Route != nil {
		return *c.Route
	}
	var names []string
	for _, p := range c.Policies {
		if !p.global {
			names = append(names, p.name)
		}
	}
	return strings.Join(names, ",")
}

func readCases(t *testing.T, path string) (cases []blackBoxCase) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	must(t, decoder.Decode(&cases))
	return cases
}
