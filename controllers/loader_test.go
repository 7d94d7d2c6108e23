package controllers

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/limiters"
)

// bench is a loader and an engine with no API server.
type bench struct {
	*loader
	t        *testing.T
	engine   *policy.Engine
	revision int
}

func newBench(t *testing.T) *bench {
	log := slog.New(slog.DiscardHandler)
	engine := policy.NewEngine(policy.Options{Store: limiters.NewMemory(limiters.MemoryOptions{}), RootNamespace: "default", MaxWaiters: 1, Log: log})
	b := &bench{t: t, engine: engine, loader: newLoader(Options{RootNamespace: root, Log: log, Publish: engine.Swap})}
	b.list()
	return b
}

func parseSpec(t *testing.T, text string) (spec v1alpha1.RateLimitPolicySpec) {
	t.Helper()
	must(t, yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec))
	return spec
}

// object returns a policy whose UID is its name.
func (b *bench) object(name string, generation int64, spec string) *v1alpha1.RateLimitPolicy {
	b.revision++
	return &v1alpha1.RateLimitPolicy{Spec: parseSpec(b.t, spec), ObjectMeta: metav1.ObjectMeta{
		Namespace: "default", Name: name, UID: types.UID(name), Generation: generation, ResourceVersion: fmt.Sprint(b.revision),
	}}
}

func (b *bench) list(objects ...any) {
	must(b.t, b.Replace(objects, fmt.Sprint(b.revision)))
	b.publishNext()
}

func (b *bench) update(object *v1alpha1.RateLimitPolicy) {
	must(b.t, b.Update(object.DeepCopy()))
	b.publishNext()
}

func (b *bench) entry(name string) *entry {
	return b.published.Load().entries[toolscache.NewObjectName("default", name)]
}

func TestOnlyAnEditedPolicyIsCompiled(t *testing.T) {
	b := newBench(t)
	b.list(b.object("a", 1, validSpec), b.object("b", 1, validSpec))
	expectCompiled := func(want int64, after string, err error) {
		t.Helper()
		if got := b.compiled.Swap(0); got != want || err != nil {
			t.Errorf("%s compiled %d policies, want %d; error %v", after, got, want, err)
		}
	}
	expectCompiled(1, "an edit", b.Update(b.object("a", 2, editedSpec)))
	expectCompiled(0, "a write of status", b.Update(b.object("a", 2, editedSpec)))
	expectCompiled(1, "a list with one edit", b.Replace([]any{b.object("a", 2, editedSpec), b.object("b", 2, editedSpec)}, "9"))
}

func TestChangesMissedWhileDisconnected(t *testing.T) {
	b := newBench(t)
	b.list(b.object("replaced", 1, validSpec), b.object("deleted", 1, validSpec))
	replacement := b.object("replaced", 1, invalidSpec)
	replacement.UID = "another"
	b.list(replacement)
	if inForce := b.engine.Policies(); len(inForce) != 0 || b.entry("replaced").valid() {
		t.Errorf("%d policies are in force, and the replacement is %+v", len(inForce), b.entry("replaced"))
	}
}

func TestReplicasAgreeOnTheLastValidSpec(t *testing.T) {
	packed, err := pack(parseSpec(t, validSpec))
	must(t, err)
	forbidden, err := pack(parseSpec(t, "global: true, "+validSpec))
	must(t, err)
	for name, c := range map[string]struct {
		kept   v1alpha1.AcceptedSpec
		judged bool
		want   int64
	}{
		"status has a later one":            {v1alpha1.AcceptedSpec{Generation: 3, Spec: packed}, false, 3},
		"status is behind":                  {v1alpha1.AcceptedSpec{Generation: 1, Spec: packed}, false, 2},
		"the leader saw only an early one":  {v1alpha1.AcceptedSpec{Generation: 1, Spec: packed}, true, 1},
		"it was too large to keep":          {v1alpha1.AcceptedSpec{Generation: 3}, true, 2},
		"it is damaged":                     {v1alpha1.AcceptedSpec{Generation: 3, Spec: packed[:20]}, true, 2},
		"it is not valid in this namespace": {v1alpha1.AcceptedSpec{Generation: 3, Spec: forbidden}, true, 2},
	} {
		b := newBench(t)
		b.update(b.object("api", 2, editedSpec))
		object := b.object("api", 4, invalidSpec)
		b.update(object)
		object.Status.LastAccepted = &c.kept
		if c.judged {
			object.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionAccepted, Status: metav1.ConditionFalse, ObservedGeneration: 4}}
		}
		b.update(object)
		if got := b.entry("api").inForce; got.generation != c.want || b.engine.Policies()[0] != got.compiled {
			t.Errorf("%s: generation %d is in force, want %d", name, got.generation, c.want)
		}
	}
}

func TestPacking(t *testing.T) {
	// An empty list means something else than none.
	spec := parseSpec(t, "trustedProxies: [], "+windowWith("overrides: [{name: o, when: {methods: [GET]}, by: [], unlimited: {}}]"))
	packed, err := pack(spec)
	must(t, err)
	if got, err := unpack(packed); err != nil || !reflect.DeepEqual(got, spec) {
		t.Errorf("got %+v, %v; want %+v", got, err, spec)
	}
	for range 10_000 {
		spec.TrustedProxies = append(spec.TrustedProxies, rand.Text())
	}
	for _, large := range []v1alpha1.RateLimitPolicySpec{spec, {TrustedProxies: []string{strings.Repeat("a", maxSpecSize)}}} {
		if packed, err := pack(large); packed != nil || err != nil {
			t.Errorf("a spec that is too large gave %d bytes and %v", len(packed), err)
		}
	}
}

func TestTheMessageIsBounded(t *testing.T) {
	var faults field.ErrorList
	for i := range 1000 {
		faults = append(faults, field.Invalid(field.NewPath("spec").Index(i), strings.Repeat("é", 9999), "the cause"))
	}
	message := describeFaults(faults)
	if len(message) > 8192 || !utf8.ValidString(message) || !strings.Contains(message, "the cause; and 990 more") {
		t.Errorf("got %d bytes: %s", len(message), message)
	}
}

func TestSummaries(t *testing.T) {
	const all = "{unlimited: {}}"
	for limits, want := range map[string]string{
		"{by: [{clientIP: {}}], slidingWindow: {limit: 100, window: 1m}}":                                  "100/1m per IP",
		"{by: [{header: x-key}, {query: q}], tokenBucket: {limit: 5, tokensPerPeriod: 1, period: 5s}}":     "1/5s burst 5 per x-key+?q",
		"{by: [{jwtClaim: sub}], quota: {limit: 9}, overrides: [" + all + "]}":                             "9/month per claim sub with overrides",
		"{quota: {limit: 1000, per: Day, timeZone: Asia/Tokyo}}":                                           "1000/day",
		"{mode: Shadow, concurrency: {limit: 5}}, " + all + ", " + all + ", " + all:                        "5 in flight (shadow), unlimited, +2 more",
		"{by: [{cookie: " + strings.Repeat("c", 99) + "}, {cel: x}], fixedWindow: {limit: 0, window: 1d}}": "0/1d per cookie ccccccccccccc…ccccccccc+expression",
	} {
		if got := summarize(parseSpec(t, "limits: ["+limits+"]").Limits); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
