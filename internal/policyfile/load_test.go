package policyfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/test/rig"
)

const header = "apiVersion: headgate.dev/v1alpha1\nkind: RateLimitPolicy\n"

// policyText is a valid policy of seven lines, unless limit is negative.
func policyText(name string, limit int) string {
	return fmt.Sprintf(header+`metadata: {name: %s}
spec:
  limits:
  - name: all
    fixedWindow: {limit: %d, window: 1m}
`, name, limit)
}

func documents(texts ...string) string { return strings.Join(texts, "---\n") }

var must = rig.Must

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func namesOf(policies []*policy.Policy) string {
	var names []string
	for _, p := range policies {
		names = append(names, strings.TrimPrefix(p.Name(), "default/"))
	}
	return strings.Join(names, " ")
}

// loadText returns what a file named p.yaml holds.
func loadText(t *testing.T, text string) (map[string]document, Faults) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, "p.yaml", text)
	return resolve(map[string]*file{"p.yaml": read("p.yaml").parse(&compiler{rootNamespace: "default"})})
}

func TestEveryFormGivesTheSamePolicy(t *testing.T) {
	clean := policyText("a", 100)
	asJSON := `{"apiVersion":"headgate.dev/v1alpha1","kind":"RateLimitPolicy","metadata":{"name":"a"},
	"spec":{"limits":[{"name":"all","fixedWindow":{"limit":100,"window":"1m"}}]}}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("---\n" + clean)
	must(t, err)
	want, _ := loadText(t, clean)

	for form, text := range map[string]string{
		"CRLF":              strings.ReplaceAll("---\n"+clean, "\n", "\r\n"),
		"byte-order mark":   "\ufeff---\n" + clean,
		"UTF-16":            utf16,
		"no final newline":  strings.TrimSpace(clean),
		"empty documents":   "# top\n---\n---\n" + clean + "...\n--- # nothing\n# here\n---",
		"JSON":              asJSON,
		"JSON array":        "[" + asJSON + "]",
		"directive":         "%YAML 1.2\n---\n" + clean,
		"end marker":        "kind: Service\n...\n" + clean,
		"joined files":      "kind: Service\n\ufeff---\n\ufeff" + clean,
		"JSON from PHP":     "---\n" + strings.ReplaceAll(asJSON, "/", `\/`),
		"JSON from jq":      `{"kind":"Service"}{"kind":"Secret"}` + "\n\t" + asJSON + "\n",
		"JSON and comments": "# top\n" + asJSON + " # end\n",
		"other projects": documents(clean, "apiVersion: 1\ndatasources: []\n",
			"apiVersion: kuadrant.io/v1\nkind: RateLimitPolicy\nmetadata: {name: a}\nspec: {limits: {all: {rates: []}}}\n"),
		"exponent":           strings.Replace(clean, "100", "1e2", 1),
		"null fields":        clean + "    when:\n    by: null\n  mode: ~\n",
		"explicit namespace": strings.Replace(clean, "name: a}", "name: a, namespace: default}", 1),
		"other objects": documents("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n", clean,
			"static_resources: {}\n", "apiVersion: example.com/v1\nkind: RateLimitConfig\n"),
		"anchors and merge keys": header + `metadata: {name: a, labels: &base {limit: 1, window: 1m}, annotations: {n: &n all}}
spec: {limits: [{name: *n, fixedWindow: {limit: 100, <<: [*base, {window: 1h}]}}]}`,
		"kubectl list": `apiVersion: v1
items:
- {apiVersion: v1, kind: Service, metadata: {name: a}}
- apiVersion: headgate.dev/v1alpha1
  kind: RateLimitPolicy
  metadata:
    creationTimestamp: "2026-01-02T03:04:05Z"
    generation: 3
    managedFields: [{fieldsV1: {f:spec: {}}, manager: kubectl}]
    name: a
    resourceVersion: "81"
  spec: {limits: [{name: all, fixedWindow: {limit: 100, window: 1m}}]}
  status: {conditions: [{type: Accepted, status: "True"}]}
kind: List
metadata: {resourceVersion: ""}
`,
	} {
		t.Run(form, func(t *testing.T) {
			got, faults := loadText(t, text)
			if len(faults) > 0 {
				t.Fatal(faults)
			}
			if len(got) != 1 || got["default/a"].digest != want["default/a"].digest {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

// expectFaults wants one fault for each pattern, in order. "…" in a pattern stands for any text.
func expectFaults(t *testing.T, faults Faults, patterns ...string) {
	t.Helper()
	matches := func(fault Fault, pattern string) bool {
		rest, found := fault.String(), true
		for part := range strings.SplitSeq(pattern, "…") {
			if _, rest, found = strings.Cut(rest, part); !found {
				break
			}
		}
		return found
	}
	if !slices.EqualFunc(faults, patterns, matches) {
		t.Errorf("%v\nwant:\n%s", faults, strings.Join(patterns, "\n"))
	}
}

func TestEveryFaultIsReportedAtOnce(t *testing.T) {
	_, faults := loadText(t, documents(policyText("good", 1), header+`metadata: {name: api, namespace: shop}
spec:
  global: true
  limits:
  - name: one
    fixedWindw:
      limit: -1
      window: 60
  - name: two
    when: {cel: "request.nope"}
    tokenBucket: {limit: "5", period: 1 min}
    name: three
`, "a: [\n", policyText("good", 2)))
	expectFaults(t, faults,
		"p.yaml:13: shop/api: spec.global: ",
		`p.yaml:16: shop/api: spec.limits[0].fixedWindw: unknown field; did you mean "fixedWindow"?`,
		"p.yaml:17: shop/api: spec.limits[0].fixedWindow.limit: ",
		`p.yaml:18: shop/api: spec.limits[0].fixedWindow.window: …"60s"`,
		"p.yaml:20: shop/api: spec.limits[1].when.cel: …nope",
		`p.yaml:21: shop/api: spec.limits[1].tokenBucket.limit: must be a whole number, not the quoted string "5"`,
		"p.yaml:21: shop/api: spec.limits[1].tokenBucket.tokensPerPeriod: Required",
		`p.yaml:21: shop/api: spec.limits[1].tokenBucket.period: …"1m"`,
		"p.yaml:22: shop/api: spec.limits[1].name: duplicate field",
		"p.yaml:24: not valid YAML",
		"p.yaml:26: default/good: metadata.name: is already defined at p.yaml:1",
	)
}

func TestJSONMayEndInATabAndAComment(t *testing.T) {
	const object = `{"apiVersion": "headgate.dev/v1alpha1", "kind": "RateLimitPolicy", "metadata": {"name": "a"}, "spec": {"limits": [{"name": "l", "unlimited": {}}]}}`
	serve(t, "p.yaml", map[string]string{"p.yaml": object + "\t# generated\n"}).expect("a", "", 0)
}

func TestAWholeNumberMayHaveAPoint(t *testing.T) {
	s := serve(t, "p.yaml", map[string]string{"p.yaml": header + "metadata: {name: a}\nspec: {limits: [{name: l, quota: {limit: 5}}]}\n"})
	write(t, "p.yaml", header+"metadata: {name: a}\nspec: {limits: [{name: l, quota: {limit: 5.000}}]}\n")
	s.expect("a", "", 0) // it is the same policy
}

func TestOneMistakeIsOneFault(t *testing.T) {
	for _, test := range []struct{ limit, want string }{
		{`fixed_window: {limit: 1, window: 1s}`, `did you mean "fixedWindow"?`},
		{`fixedWindow: {limt: 1, window: 1s}`, `did you mean "limit"?`},
		{`leakyBucket: {}`, "unknown field; the fields here are …tokenBucket"},
		{`fixedWindow: 5`, `fixedWindow: must be a mapping, not "5"`},
		{`fixedWindow: {limit: 1.5, window: 1s}`, "must be a whole number"},
		{`fixedWindow: {limit: 010, window: 1s}`, "octal"},
		{`fixedWindow: {limit: 9223372036854775808, window: 1s}`, "out of range"},
		{`fixedWindow: {limit: .inf, window: 1s}`, "out of range"},
		{`fixedWindow: {limit: 1, window: [1s]}`, "must be a string, not a list"},
		{`slidingWindow: {limit: 1, window: 1s, segments: 4294967297}`, "out of range"},
		{`unlimited: `, "write {}"},
		{`unlimited: {limit: 1}`, "this takes none"},
		{`unlimited: {}, by: [{clientIP: }]`, "write {}"},
		{`unlimited: {}, by: [{clientIp: {}}]`, `did you mean "clientIP"?`},
		{`unlimited: {}, by: [{session: x}]`, "by[0].session: unknown field"},
		{`unlimited: {}, by: [clientIP]`, "by[0]: must be a mapping"},
		{`unlimited: {}, by: {header: x}`, "by: must be a list, not a mapping"},
		{`unlimited: {}, by: [{header: ""}]`, "header: must not be empty"},
		{`unlimited: {}, when: {methods: GET}`, `did you mean ["GET"]?`},
		{`unlimited: {}, when: {paths: [~]}`, "paths[0]: must be a string, not empty"},
		{`unlimited: {}, when: {headers: {X-V: [2]}}`, `headers[X-V][0]: must be a string; put it in quotes: "2"`},
		{`unlimited: {}, when: {headers: {x.v: a}}`, `headers[x.v]: must be a list`},
		{`unlimited: {}, when: {headers: {a: [b], a: [c]}}`, "headers[a]: duplicate field"},
		{`unlimited: {}, <<: 5`, "<<: unknown field"},
		{`unlimited: {}, "\e[2J\n": 1`, `\x1b[2J\n: unknown field`},
	} {
		t.Run(test.limit, func(t *testing.T) {
			_, faults := loadText(t, header+"metadata: {name: a}\nspec: {limits: [{name: l, "+test.limit+"}]}")
			expectFaults(t, faults, "p.yaml:4: default/a: spec.limits[0]…"+test.want)
		})
	}
}

func TestANearMissIsNeverSkipped(t *testing.T) {
	for _, test := range []struct{ right, wrong, want string }{
		{"RateLimitPolicy", "RatelimitPolicy", "p.yaml:2: …must be RateLimitPolicy"},
		{"RateLimitPolicy", "Policy", "must be RateLimitPolicy"},
		{"v1alpha1", "v1", "p.yaml:1: …must be headgate.dev/v1alpha1"},
		{"headgate.dev/v1alpha1", "v1", "must be headgate.dev/v1alpha1"},
		{"headgate.dev/v1alpha1", "gateway.networking.k8s.io/v1", "must be headgate.dev/v1alpha1"},
		{"  - name: all", "  - name: all # caf\xe9 ", "p.yaml:6: …save the file as UTF-8"},
		{"1m}\n", "1m}\n\x00\x00", "p.yaml:8: …save the file as UTF-8"},
		{"name: all", "name: *all", "p.yaml:6: …only within its document"},
		{"apiVersion", "```yaml\napiVersion", "p.yaml:1: …Markdown fence"},
		{"spec:", "<<<<<<< HEAD\nspec:", "merge conflict"},
		{"spec:", "// limits\nspec:", "a comment starts with #"},
		{"spec:", "{{- if .Values.on }}\nspec:", "render the template"},
		{"    fixedWindow", "   fixedWindow", "check the indentation"},
		{"kind: RateLimitPolicy\n", "", "kind: Required"},
		{"apiVersion: headgate.dev/v1alpha1\n", "", "apiVersion: Required"},
		{"  limits:", "\tlimits:", "p.yaml:5: not valid YAML…not tabs"},
		{"kind: ", "kind:\u00a0", "not valid YAML…no-break spaces"},
		{"kind:", "Kind:", `did you mean "kind"?`},
		{"name: a}", "name: a, namepsace: shop}", `did you mean "namespace"?`},
		{"spec:\n", "spec:\n  global: maybe\n", "must be true or false"},
		{"apiVersion", "apiVersion: v1\nkind: List\nitem: []\n---\napiVersion", `a list needs "items"`},
	} {
		t.Run(test.wrong, func(t *testing.T) {
			_, faults := loadText(t, strings.Replace(policyText("a", 1), test.right, test.wrong, 1))
			expectFaults(t, faults, test.want)
		})
	}
}

func TestAPolicyRunIntoAnotherObjectIsNotSkipped(t *testing.T) {
	_, faults := loadText(t, "kind: Service\n"+policyText("a", 1))
	expectFaults(t, faults, "p.yaml:1: …must be RateLimitPolicy", "p.yaml:3: …kind: duplicate field")
}

func TestJSONEscapesAreText(t *testing.T) {
	const body = `{"apiVersion":"headgate.dev/v1alpha1","kind":"RateLimitPolicy","metadata":{"name":"a"},
"spec":{"response":{"body":"%s"},"limits":[{"name":"all","unlimited":{}}]}}`
	escaped, faults := loadText(t, fmt.Sprintf(body, `\ud83d\uDE00 \u00e9 \/ \\/ \\ud83d`))
	plain, _ := loadText(t, "# YAML\n"+fmt.Sprintf(body, `😀 é / \\/ \\ud83d`))
	if len(escaped) != 1 || escaped["default/a"].digest != plain["default/a"].digest {
		t.Errorf("got %+v, want %+v: %v", escaped, plain, faults)
	}
}

func TestLinesAreCountedThroughEveryKindOfDocument(t *testing.T) {
	_, faults := loadText(t, "%YAML 1.1\r\n--- # one\r\n{}\n{\n} {\"kind\": \"Service\"}\n...\n\n--- 5\n---\n"+policyText("a", -1))
	expectFaults(t, faults, "p.yaml:8: must be an object", "p.yaml:16: default/a")
}

func TestFaultsAreBounded(t *testing.T) {
	const start = header + "metadata: {name: a}\nspec: "
	for name, text := range map[string]string{
		"documents": strings.Repeat("--- a\n", 3*maxFaults),
		"items":     "[" + strings.Repeat("a,", 3*maxFaults) + "]",
		"fields":    start + "{" + strings.Repeat("a,", 3*maxFaults) + "}",
		"types":     start + "{trustedProxies: [" + strings.Repeat("1,", 3*maxFaults) + "]}",
		"values":    start + "{trustedProxies: [" + strings.Repeat("a,", 3*maxFaults) + "]}",
	} {
		if _, faults := loadText(t, text); len(faults) > maxFaults+1 || !strings.Contains(faults.Error(), "read no further") {
			t.Errorf("%s: %d faults, the first %v", name, len(faults), faults[0])
		}
	}
	_, faults := loadText(t, strings.Replace(policyText("a", 1), "1m", strings.Repeat("é", 100_000), 1))
	if expectFaults(t, faults, "é...é…must be a duration"); len(faults.Error()) > 1000 {
		t.Errorf("the message has %d bytes", len(faults.Error()))
	}
}

func TestSizeIsBounded(t *testing.T) {
	bomb := "a0: &a0 {k: v}\n"
	for i := range 100 {
		bomb += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for name, test := range map[string]struct{ text, want string }{
		"file":      {strings.Repeat("#", maxFileSize+1), "larger than 16 MiB"},
		"aliases":   {bomb, "aliases"},
		"nesting":   {strings.Repeat("[", 10_001), "max depth of 10000"},
		"values":    {"{" + strings.Repeat("a,", maxValues) + "}", "2 million"},
		"key":       {policyText("a", 1) + strings.Repeat("k", maxKeyLength+1) + ": 1", "longer than 512 bytes"},
		"documents": {strings.Repeat("---\n#\n", maxDocuments+1), "200000 documents"},
		"cycle":     {"&a [*a]", "aliases"},
	} {
		t.Run(name, func(t *testing.T) {
			_, faults := loadText(t, test.text)
			expectFaults(t, faults, test.want)
		})
	}
}

func TestFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, name := range map[string]string{"a.yaml": "a", "b.YML": "b", "team/c.json": "c"} {
		write(t, path, policyText(name, 1))
	}
	for _, ignored := range []string{".a.yaml.swp", "a.yaml~", "#a.yaml#", ".#a.yaml", "a.yaml.bak", "README.md", "..data/a.yaml"} {
		write(t, ignored, "{ not YAML")
	}
	must(t, os.Symlink("..", "team/loop"))

	write(t, "d.yaml.txt", policyText("d", 1))
	write(t, "e.yaml", documents("apiVersion: v1\nkind: ConfigMap\n", "kind: \"\\e\"\n", "replicas: 1\n"))

	policies, skipped, err := Survey([]string{".", "./a.yaml"}, "default")
	must(t, err)
	if want := `files that do not end in .yaml, .yml or .json: README.md, a.yaml.bak, d.yaml.txt; objects of other kinds: \x1b, (no kind), ConfigMap (v1)`; skipped != want {
		t.Errorf("skipped %s\nwant    %s", skipped, want)
	}
	if got := namesOf(policies); got != "a b c" {
		t.Errorf("got %q, want a b c", got)
	}

	must(t, os.Symlink("nowhere", "dangling.yaml"))
	_, err = Load([]string{"absent", "."}, "default")
	faults, _ := errors.AsType[Faults](err)
	expectFaults(t, faults, "absent: no such file", "dangling.yaml: no such file")
}
