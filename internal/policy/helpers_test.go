package policy

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/limiters"
)

// object returns the policy with this name, or namespace/name, and spec.
func object(t testing.TB, name, spec string) *v1alpha1.RateLimitPolicy {
	t.Helper()
	obj := &v1alpha1.RateLimitPolicy{}
	obj.Namespace, obj.Name = "default", name
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		obj.Namespace, obj.Name = namespace, name
	}
	if err := yaml.UnmarshalStrict([]byte(spec), &obj.Spec); err != nil {
		t.Fatal(err)
	}
	return obj
}

func compile(t testing.TB, name, spec string) *Policy {
	t.Helper()
	p, faults := Compile(object(t, name, spec), "default")
	if len(faults) > 0 {
		t.Fatal(faults.ToAggregate())
	}
	return p
}

type fixture struct {
	*Engine
	t   testing.TB
	log bytes.Buffer
}

// newFixture returns an engine whose one policy, "api", has this spec.
func newFixture(t testing.TB, spec string) *fixture {
	t.Helper()
	f := &fixture{t: t}
	f.Engine = NewEngine(Options{
		Store:         limiters.NewMemory(limiters.MemoryOptions{}),
		RootNamespace: "default",
		MaxWaiters:    100,
		Log:           slog.New(slog.NewTextHandler(&f.log, nil)),
	})
	f.edit(spec)
	return f
}

func (f *fixture) edit(spec string) { f.Swap([]*Policy{compile(f.t, "api", spec)}) }

// get returns a request to the policy "api". A header is written "name: value".
func get(path string, headers ...string) Request {
	r := Request{Method: "GET", Host: "example.com", Path: path, Peer: "192.0.2.1", Context: []Field{{"policy", "api"}}}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Headers = append(r.Headers, Field{name, value})
	}
	return r
}

func with(r Request, change func(*Request)) Request {
	change(&r)
	return r
}

func from(peer string, headers ...string) Request {
	return with(get("/", headers...), func(r *Request) { r.Peer = peer })
}

func routed(names string) Request {
	return with(get("/"), func(r *Request) { r.Context = []Field{{"policy", names}} })
}

func (f *fixture) send(r Request) *Check {
	f.t.Helper()
	c := &Check{Request: r}
	if err := f.Decide(f.t.Context(), c); err != nil {
		f.t.Error(err)
	}
	return c
}

func (f *fixture) expect(r Request, want ...Verdict) (last *Check) {
	f.t.Helper()
	for i, want := range want {
		if last = f.send(r); last.Verdict != want {
			f.t.Errorf("request %d: %s, want %s", i+1, Verdicts[last.Verdict], Verdicts[want])
		}
	}
	return last
}

const refuseAll = "fixedWindow: {limit: 0, window: 1m}"
