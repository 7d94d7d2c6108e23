package test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"headgate.dev/headgate/test/rig"
)

func hourly(limit int) string {
	return fmt.Sprintf("{name: hourly, fixedWindow: {limit: %d, window: 1h}}", limit)
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func TestAFolderOfFilesInSeveralNamespaces(t *testing.T) {
	t.Parallel()
	dir, spec := t.TempDir(), "{limits: ["+hourly(1)+"]}"
	writeFile(t, filepath.Join(dir, "a.yaml"), policyDocument("{name: api}", spec)+policyDocument("{name: api, namespace: shop}", spec))
	g := startGateway(t, newRig(t), []string{"--policies", dir}, rig.ExtraRoute("shop/api"), rig.ExtraRoute("blog/api"))
	shop, blog := rig.Request{Route: new("shop/api")}, rig.Request{Route: new("blog/api")}
	g.expect(rig.Request{}, 200, 429)
	g.expect(shop, 200, 429)
	g.expect(blog, 500)
	g.awaitLog("blog/api")

	added := filepath.Join(dir, "b.yaml")
	writeFile(t, added, policyDocument("{name: api, namespace: blog}", spec))
	time.Sleep(timeToReload)
	g.expect(blog, 200, 429)
	must(t, os.Remove(added))
	time.Sleep(timeToReload)
	g.expect(blog, 500)
	g.expect(shop, 429)
}

// mountConfigMap writes a version as the kubelet does: a new folder, and then one swap of the link ..data.
func mountConfigMap(t *testing.T, dir, version, policies string) {
	t.Helper()
	data, next := filepath.Join(dir, "..data"), filepath.Join(dir, "..data_tmp")
	old, notMounted := os.Readlink(data)
	writeFile(t, filepath.Join(dir, version, policyFile), policies)
	must(t, os.Symlink(version, next))
	must(t, os.Rename(next, data))
	if notMounted != nil {
		must(t, os.Symlink(filepath.Join("..data", policyFile), filepath.Join(dir, policyFile)))
	} else {
		must(t, os.RemoveAll(filepath.Join(dir, old)))
	}
}

func TestAConfigMapsSwapIsAnEdit(t *testing.T) {
	t.Parallel()
	for name, watched := range map[string]string{"folder": ".", "file": policyFile} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			mountConfigMap(t, dir, "..v1", apiPolicy(hourly(1)))
			g := startGateway(t, newRig(t), []string{"--policies", filepath.Join(dir, watched)})
			g.expect(rig.Request{}, 200, 429)
			for limit := 2; limit <= 3; limit++ {
				mountConfigMap(t, dir, fmt.Sprint("..v", limit), apiPolicy(hourly(limit)))
				time.Sleep(timeToReload)
				g.expect(rig.Request{}, 200, 429)
			}
		})
	}
}

func TestAnInvalidEditIsReportedUntilItIsMended(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy(hourly(1)), nil)
	g.expect(rig.Request{}, 200)

	g.writePolicies(apiPolicy(hourly(-5)))
	g.awaitMetric("headgate_invalid_policies", 1)
	g.awaitLog("spec.limits[0].fixedWindow.limit")
	g.expect(rig.Request{}, 429)

	g.writePolicies("spec: [not YAML")
	time.Sleep(timeToReload)
	g.expect(rig.Request{}, 429)

	g.writePolicies(apiPolicy(hourly(2)))
	g.awaitMetric("headgate_invalid_policies", 0)
	eventually(t, "the mended policy is in force", func() bool { return g.passes(rig.Request{}) })
	g.expect(rig.Request{}, 429)
}

func TestAnInvalidFileAtStartIsFatal(t *testing.T) {
	t.Parallel()
	limits := "limits: [" + hourly(1) + "]"
	for name, c := range map[string]struct{ policies, field string }{
		"a bad value":            {apiPolicy(hourly(-1)), "spec.limits[0].fixedWindow.limit"},
		"an unknown field":       {apiPolicy("{name: a, unlimited: {}, typo: 1}"), "typo"},
		"two algorithms":         {apiPolicy("{name: a, unlimited: {}, concurrency: {limit: 1}}"), "spec.limits[0]"},
		"a type error in CEL":    {apiPolicy("{name: a, unlimited: {}, when: {cel: request.path}}"), "spec.limits[0].when.cel"},
		"global outside root":    {policyDocument("{name: api, namespace: shop}", "{global: true, "+limits+"}"), "spec.global"},
		"a line break in header": {policyDocument("{name: api}", `{response: {headers: {x-a: "b\r\nc: d"}}, `+limits+"}"), "spec.response.headers"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			path, err := r.WriteFile(policyFile, []byte(c.policies))
			must(t, err)
			if _, err = r.StartHeadgate(t.Context(), headgateCommand("serve", "--policies", path)); err == nil {
				t.Fatal("the server became ready")
			}
			expectContains(t, err.Error(), "exit status 1", policyFile, c.field)
		})
	}
}

func TestTheSamplesAreValidAndServed(t *testing.T) {
	t.Parallel()
	samples, err := filepath.Abs("../config/samples")
	must(t, err)
	if output, err := headgateCommand("validate", samples).CombinedOutput(); err != nil {
		t.Fatalf("validate: %v\n%s", err, output)
	}
	g := startGateway(t, newRig(t), []string{"--policies", samples},
		rig.ExtraRoute("api-keys"), rig.ExtraRoute("login"), rig.ExtraRoute("reports"))
	g.expect(rig.Request{}, 200, 200, 200, 200, 200, 429)
	g.expect(rig.Request{Route: new("api-keys")}, 400)
	g.expect(rig.Request{Route: new("reports")}, 200, 200, 200)
	login := rig.Request{Route: new("login"), Method: "POST", Path: "/login"}
	expectContains(t, g.expect(login, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 429).Body, "Too many attempts")
}
