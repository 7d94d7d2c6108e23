package chart

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

const (
	withRules     = "--set=prometheusRule.enabled=true"
	withDashboard = "--set=dashboard.enabled=true"
	alertTests    = "testdata/alerts_test.yaml"
)

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type rule struct {
	Alert string `json:"alert"`
	Expr  string `json:"expr"`
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command("promtool", args...).CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, output)
	}
}

// checkRules has promtool parse a rule file.
func checkRules(t *testing.T, file any) {
	t.Helper()
	text, err := json.Marshal(file)
	must(t, err)
	path := filepath.Join(t.TempDir(), "rules.json")
	must(t, os.WriteFile(path, text, 0o600))
	promtool(t, "check", "rules", path)
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func renderedRules(t *testing.T, values ...string) []rule {
	t.Helper()
	rendered := render(t, append(values, withRules)...)
	spec := get[struct {
		Spec ruleFile `json:"spec"`
	}](t, rendered, "PrometheusRule/headgate").Spec
	checkRules(t, rendered["PrometheusRule/headgate"].Object["spec"])
	return spec.Groups[0].Rules
}

func TestTheAlertsFireWhenTheyShould(t *testing.T) {
	readText(t, chartDir+"/monitoring/alerts.yaml") // so that Go's test cache sees an edit
	readText(t, alertTests)
	promtool(t, "test", "rules", alertTests)
}

func TestEachAlertHasATestAndAParagraph(t *testing.T) {
	tests, page := readText(t, alertTests), readText(t, "../../docs/monitoring.md")
	rules := renderedRules(t)
	for _, rule := range rules {
		if !strings.Contains(tests, "- alertname: "+rule.Alert+"\n") || !strings.Contains(page, "### "+rule.Alert+"\n") {
			t.Errorf("%s lacks one", rule.Alert)
		}
	}
	if paragraphs := strings.Count(page, "### Headgate"); paragraphs != len(rules) {
		t.Errorf("%d paragraphs for %d alerts", paragraphs, len(rules))
	}
}

func TestTheAlertsSeeOnlyTheirRelease(t *testing.T) {
	selector := regexp.MustCompile(`\b(?:up|headgate_\w+)\b(\{.*?\})?`)
	for values, want := range map[string]string{
		defaults: `{namespace="limits",job="headgate"}`,
		`--set=prometheusRule.matchers=app="mine"`: `{app="mine"}`,
	} {
		for _, rule := range renderedRules(t, values) {
			for _, found := range selector.FindAllStringSubmatch(rule.Expr, -1) {
				if found[1] != want && !strings.HasPrefix(found[1], strings.TrimSuffix(want, "}")+",") {
					t.Errorf("%s has %s, want %s", rule.Alert, found[0], want)
				}
			}
		}
	}
}

func TestAnAlertCanBeLeftOut(t *testing.T) {
	all, fewer := renderedRules(t), renderedRules(t, "--set=prometheusRule.disabled={HeadgateDown}")
	if len(fewer) != len(all)-1 || strings.Contains(fmt.Sprint(fewer), "HeadgateDown") {
		t.Errorf("left %v", fewer)
	}
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	configMap := get[corev1.ConfigMap](t, render(t, withDashboard), "ConfigMap/headgate-dashboard")
	var dashboard struct{ Panels []struct{ Targets []rule } }
	must(t, json.Unmarshal([]byte(configMap.Data["headgate.json"]), &dashboard))
	var queries []rule
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, rule{fmt.Sprint("Query", len(queries)), strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	if len(queries) == 0 || configMap.Labels["grafana_dashboard"] != "1" {
		t.Errorf("%d queries, and the labels %v", len(queries), configMap.Labels)
	}
	checkRules(t, ruleFile{[]ruleGroup{{"dashboard", queries}}})
}

func TestMonitoringIsOptionalAndRendersAlike(t *testing.T) {
	first, err := template(withRules, withDashboard)
	must(t, err)
	second, err := template(withRules, withDashboard)
	must(t, err)
	if string(first) != string(second) {
		t.Error("two renders differ")
	}
	if added := missingFrom(render(t), parse(t, first)); added != "ConfigMap/headgate-dashboard PrometheusRule/headgate" {
		t.Errorf("the options add %q", added)
	}
}
