package policyfile

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzParseFile(f *testing.F) {
	f.Add(documents(policyText("a", 1), policyText("b", -1)))
	f.Add("kind: List\nitems: [&a {kind: hgp, spec: {<<: {limits: [~]}}}, *a]\n")
	f.Add("%YAML 1.2\n--- !!map\n? [a]\n: |\n  b\n...\n\ufeff{\"kind\":\"\\ud83d\\ude00\"}[{}]")
	f.Add(header + `metadata: {name: a}
spec: {global: yes, exempt: [{clientIPs: [10.0.0.1/8]}], limits: [{name: a, by: [{clientIP: {ipv4Prefix: 0x18}}],
  when: {headers: {a: [b]}, pathRegex: a+}, quota: {limit: 1e3, per: Day}, overrides: [{name: b, unlimited: {}}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		parsed := parseFile("p.yaml", []byte(text), &compiler{rootNamespace: "default"})
		for _, doc := range parsed.documents {
			if (doc.policy == nil) == (len(doc.faults) == 0) {
				t.Errorf("a document needs either a policy or faults: %+v", doc)
			}
		}
		_, faults := resolve(map[string]*file{"p.yaml": parsed})
		for _, fault := range faults {
			if fault.Cause == "" || strings.ContainsFunc(fault.String(), unicode.IsControl) {
				t.Errorf("the fault %q is not one line with a cause", fault)
			}
		}

		// No damage before a policy hides it.
		parsed = parseFile("p.yaml", []byte(text+"\n---\n"+policyText("last", 1)), &compiler{rootNamespace: "default"})
		if last := len(parsed.documents) - 1; len(text) < maxFaults && (last < 0 || parsed.documents[last].name != "default/last") {
			t.Errorf("the policy after the text is lost: %+v", parsed)
		}
	})
}

// The YAML parser reads what encoding/json does.
func FuzzJSON(f *testing.F) {
	f.Add(`\ud83d\ude00 \/ \\/ \u00e9 \b\f\n", "\"`)
	f.Add("\\ud83d \u0085 \u2028 \x7f \ufeff \uffff")
	f.Fuzz(func(t *testing.T, text string) {
		var want, got []string
		text = `["` + text + `"]`
		if json.Unmarshal([]byte(text), &want) != nil || !utf8.ValidString(text) || strings.Contains(text, "null") {
			return
		}
		for _, section := range sections([]byte(text)) {
			roots, err := parseSection(section)
			must(t, err)
			must(t, roots[0].Decode(&got))
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
