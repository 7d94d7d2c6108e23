package test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"headgate.dev/headgate/test/rig"
)

func TestSimulatingARealEnvoysLogRefusesWhatTheServerRefused(t *testing.T) {
	t.Parallel()
	policies := apiPolicy(`{name: ip, when: {hosts: [rig.test], methods: [GET], pathPrefixes: [/api]},
      by: [{clientIP: {}}, {header: user-agent}], fixedWindow: {limit: 2, window: 1h}}`)
	path := filepath.Join(t.TempDir(), "access.log")
	defaultFormat := rig.Set(rig.ManagerPath+"/access_log/-", rig.Object{"name": "file", "typed_config": rig.Object{
		"@type": "type.googleapis.com/envoy.extensions.access_loggers.file.v3.FileAccessLog", "path": path,
	}})
	g := serveFile(t, policies, nil, defaultFormat)
	from := func(client, agent string) rig.Request {
		return rig.Request{From: client, Path: "/api?q=1", Headers: http.Header{"User-Agent": {agent}, "X-Forwarded-For": {"192.0.2.1"}}}
	}
	g.expect(from("127.0.0.2", `a "quoted" "agent"`), 200, 200, 429, 429)
	g.expect(from("127.0.0.2", `a "quoted" "other"`), 200)
	g.expect(from("127.0.0.3", `a "quoted" "agent"`), 200, 200, 429)
	g.expect(rig.Request{}, 200)
	eventually(t, "Envoy has logged every request", func() bool {
		log, _ := os.ReadFile(path)
		return bytes.Count(log, []byte("\n")) == 9
	})

	printed := output(t, headgateCommand("simulate", path, "--policies", filepath.Join(g.rig.Dir, policyFile), "-o", "json"))
	var report struct {
		Allowed, Refused int
		Warnings         []string
	}
	must(t, json.Unmarshal([]byte(printed), &report))
	if report.Allowed != 6 || report.Refused != 3 || len(report.Warnings) > 0 {
		t.Errorf("got %s", printed)
	}
	expectContains(t, printed, `"127.0.0.2"`, `"127.0.0.3"`)
}
