package test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/test/rig"
)

const benchPolicies, benchEdits = 5000, 20

// The first limit refuses everything or nothing, so that one check shows an edit.
const benchPolicy = `
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: p%d, namespace: shop}
spec:
  limits:
  - {name: per-ip, by: [{clientIP: {}}], slidingWindow: {limit: %d, window: 1m}}
  - name: writes
    when: {pathPrefixes: [/api], cel: 'request.method != "GET" && request.headers["x-tenant"] != "t%[1]d"'}
    by: [{header: x-api-key}]
    tokenBucket: {limit: 20, tokensPerPeriod: 5, period: 1s}
`

// BenchmarkKubernetes runs once, whatever b.N is. The first replica finds policies with no
// status, and is edited while it writes them all. The second finds them as after an upgrade.
func BenchmarkKubernetes(b *testing.B) {
	s := newScale(b)
	s.createPolicies()
	first := s.start("first")
	s.measureEdits(first)
	s.until(func() bool { return s.enforced(0) }) // The oldest comes last, and is cheaper to ask for than a list.
	s.until(s.allEnforced)
	s.stop("first", first)
	s.stop("second", s.start("second"))
	b.ReportMetric(0, "ns/op")
}

type scale struct {
	*cluster
	b      *testing.B
	rig    *rig.Rig
	client client.Client
}

func newScale(b *testing.B) *scale {
	r := newRig(b)
	s := &scale{cluster: startCluster(b, r), b: b, rig: r}
	scheme := runtime.NewScheme()
	s.must(v1alpha1.AddToScheme(scheme))
	var err error
	s.client, err = client.New(s.environment.Config, client.Options{Scheme: scheme})
	s.must(err)
	return s
}

func (s *scale) put(n, limit int) error {
	var object unstructured.Unstructured
	if err := yaml.Unmarshal(fmt.Appendf(nil, benchPolicy, n, limit), &object); err != nil {
		return err
	}
	return s.client.Apply(s.b.Context(), client.ApplyConfigurationFromUnstructured(&object), client.FieldOwner("bench"))
}

func (s *scale) createPolicies() {
	var group errgroup.Group
	group.SetLimit(8)
	for n := range benchPolicies {
		group.Go(func() error { return s.put(n, 1000) })
	}
	s.must(group.Wait())
}

func (s *scale) start(name string) *rig.Headgate {
	began := time.Now()
	h, err := s.rig.StartHeadgate(s.b.Context(), headgateCommand(append([]string{"serve"}, s.serveFlags...)...))
	s.must(err)
	s.b.ReportMetric(time.Since(began).Seconds(), name+"-ready-s")
	return h
}

func (s *scale) stop(name string, h *rig.Headgate) {
	process, err := procfs.NewProc(h.PID())
	s.must(err)
	status, err := process.NewStatus()
	s.must(err, h.Signal(syscall.SIGTERM), h.Wait(s.b.Context()))
	s.b.ReportMetric(float64(status.VmHWM)/1e6, name+"-peak-MB")
}

// measureEdits times each edit from before it is sent to the API server.
func (s *scale) measureEdits(h *rig.Headgate) {
	conn, err := grpc.NewClient(h.GRPC.String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	s.must(err)
	defer conn.Close()
	var inForce, enforced []time.Duration
	for n := 1; n <= benchEdits; n++ {
		began := time.Now()
		s.must(s.put(n, 0))
		s.until(func() bool { return s.refuses(authv3.NewAuthorizationClient(conn), n) })
		inForce = append(inForce, time.Since(began))
		s.until(func() bool { return s.enforced(n) })
		enforced = append(enforced, time.Since(began))
	}
	for name, times := range map[string][]time.Duration{"in-force": inForce, "enforced": enforced} {
		slices.Sort(times)
		s.b.ReportMetric(times[len(times)/2].Seconds()*1000, name+"-median-ms")
		s.b.ReportMetric(times[len(times)-1].Seconds()*1000, name+"-max-ms")
	}
	loads := regexp.MustCompile(`"compiled":(\d+)`).FindAllStringSubmatch(h.Log(), -1)
	if len(loads) != 1+benchEdits || slices.ContainsFunc(loads[1:], func(load []string) bool { return load[1] != "1" }) {
		s.b.Errorf("each edit should compile one policy, and the log has %v", loads)
	}
}

func (s *scale) refuses(checks authv3.AuthorizationClient, n int) bool {
	reply, err := checks.Check(s.b.Context(), &authv3.CheckRequest{Attributes: &authv3.AttributeContext{
		ContextExtensions: map[string]string{"policy": fmt.Sprint("shop/p", n)},
	}})
	s.must(err)
	return reply.GetDeniedResponse().GetStatus().GetCode() == 429
}

func isEnforced(p v1alpha1.RateLimitPolicy) bool {
	return p.Status.ObservedGeneration == p.Generation && meta.IsStatusConditionTrue(p.Status.Conditions, v1alpha1.ConditionEnforced)
}

func (s *scale) enforced(n int) bool {
	var p v1alpha1.RateLimitPolicy
	s.must(s.client.Get(s.b.Context(), client.ObjectKey{Namespace: "shop", Name: fmt.Sprint("p", n)}, &p))
	return isEnforced(p)
}

func (s *scale) allEnforced() bool {
	var list v1alpha1.RateLimitPolicyList
	s.must(s.client.List(s.b.Context(), &list))
	return !slices.ContainsFunc(list.Items, func(p v1alpha1.RateLimitPolicy) bool { return !isEnforced(p) })
}

func (s *scale) until(holds func() bool) {
	s.b.Helper()
	s.must(wait.PollUntilContextTimeout(s.b.Context(), 10*time.Millisecond, 8*time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }))
}
