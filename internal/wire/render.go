// Package wire writes the configuration that attaches Headgate to a gateway.
//
// Each platform has a type that holds its options and a template of the same name. Those that
// let us write Envoy's own configuration share one filter, one log and one pair of clusters,
// which are in templates/parts.tmpl.
package wire

import (
	"embed"
	"encoding/json"
	"strconv"
	"strings"
	"text/template"
	"time"

	"sigs.k8s.io/yaml"
)

//go:embed templates
var templateFiles embed.FS

// render fills in a template. Templates pass all of the user's text through quote.
func render(name string, data any) (string, error) {
	templates := template.New("")
	include := func(name string, data any) (string, error) {
		var text strings.Builder
		err := templates.ExecuteTemplate(&text, name, data)
		return strings.TrimSpace(text.String()), err
	}
	templates.Funcs(template.FuncMap{
		"include": include, "indent": indent, "comment": comment, "quote": quote, "seconds": seconds, "yaml": toYAML,
		"headerList": headerList,
	})
	if _, err := templates.ParseFS(templateFiles, "templates/*.tmpl"); err != nil {
		return "", err
	}
	text, err := include(name, data)
	if err != nil {
		return "", err
	}
	return text + "\n", nil
}

// indent moves every line but the first, which starts where the template has put it.
func indent(columns int, text string) string {
	return strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", columns))
}

// comment is indent for text within a comment.
func comment(columns int, text string) string {
	return strings.ReplaceAll(text, "\n", "\n#"+strings.Repeat(" ", columns))
}

// quote writes a value as JSON, in which YAML reads a string as nothing but text.
func quote(value any) (string, error) {
	encoded, err := json.Marshal(value)
	return string(encoded), err
}

// seconds writes a duration in the one unit that Envoy reads.
func seconds(d time.Duration) string {
	return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + "s"
}

func toYAML(value any) (string, error) {
	encoded, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(encoded), "\n"), err
}
