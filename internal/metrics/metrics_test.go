package metrics

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/identity"
	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/limiters"
)

func manyPolicies(t *testing.T, n int) (policies []*policy.Policy) {
	t.Helper()
	obj := &v1alpha1.RateLimitPolicy{}
	if err := yaml.Unmarshal([]byte(`limits: [{name: l, fixedWindow: {limit: 1, window: 1h}, queue: {limit: 1}}]`), &obj.Spec); err != nil {
		t.Fatal(err)
	}
	for i := range n {
		obj.Namespace, obj.Name = "default", fmt.Sprint("p", i)
		p, faults := policy.Compile(obj, "default")
		if len(faults) > 0 {
			t.Fatal(faults)
		}
		policies = append(policies, p)
	}
	return policies
}

func TestAPolicyHasAFewSeriesWhichGoWithIt(t *testing.T) {
	const count, seriesEach = 5000, 7
	log, memory := slog.New(slog.DiscardHandler), limiters.NewMemory(limiters.MemoryOptions{})
	identities := identity.NewRegistry(nil, log)
	defer identities.Close()
	engine := policy.NewEngine(policy.Options{Store: memory, MaxWaiters: 1, Log: log})
	handler := Handler(Sources{Engine: engine, Memory: memory, Identities: identities, Invalid: func() int { return 0 }, Timings: NewTimings()})

	policies := manyPolicies(t, count)
	for _, inForce := range []int{count, 1, 0} {
		engine.Swap(policies[:inForce])
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		series := strings.Count(reply.Body.String(), `policy="`)
		if reply.Code != http.StatusOK || series != inForce*seriesEach || reply.Body.Len() > 3<<20 {
			t.Errorf("%d policies: status %d, %d series, %d bytes", inForce, reply.Code, series, reply.Body.Len())
		}
	}
}
