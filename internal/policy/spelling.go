package policy

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// These find what a near miss was meant to say. Each returns the end of a message, which may be empty.

func didYouMean(spelling string, valid bool) string {
	if !valid {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", spelling)
}

func methodsHint(text string) string {
	if text == "*" {
		return "; leave methods out to match them all"
	}
	methods := strings.FieldsFunc(strings.ToUpper(text), func(r rune) bool { return !httpguts.IsTokenRune(r) || r == '|' })
	if len(methods) == 0 {
		return ""
	}
	return fmt.Sprintf("; did you mean [%s]?", strings.Join(methods, ", "))
}

func hostHint(text string) string {
	host := strings.TrimSpace(text)
	if host == "*" {
		return "; leave hosts out to match them all"
	}
	if _, rest, isURL := strings.Cut(host, "://"); isURL {
		host = rest
	}
	host, _, _ = strings.Cut(host, "/")
	if domain := strings.TrimLeft(host, "*."); domain != host {
		host = "*." + domain
	} else if strings.Count(host, ":") > 1 && !strings.HasPrefix(host, "[") {
		host = "[" + host + "]"
	}
	return didYouMean(normalizeHost(host), hostPattern.MatchString(host))
}

func pathHint(text string) string {
	path := strings.TrimSpace(text)
	if _, rest, isURL := strings.Cut(path, "://"); isURL {
		_, path, _ = strings.Cut(rest, "/")
	}
	if strings.HasPrefix(path, "^") {
		return "; a regular expression goes in pathRegex"
	}
	path, _ = splitTarget(path)
	return didYouMean("/"+strings.Trim(path, "/*"), true)
}

var hyphenatedField = regexp.MustCompile(`(headers|query|cookies|trailers)\.(\w+(-\w+)+)`)

func expressionHint(source string) string {
	name := hyphenatedField.FindStringSubmatchIndex(source)
	if name == nil {
		return ""
	}
	return string(hyphenatedField.ExpandString(nil, `; a name with a hyphen is written $1["$2"]`, source, name))
}

// pseudoHeaders says what stands for each of HTTP/2's.
var pseudoHeaders = map[string]string{
	":authority": `the header "host", or hosts`, ":method": "methods, or request.method in cel", ":path": "paths, pathSegment, or request.path in cel",
}

// requestHeader checks the name of a header that is read, and returns it in lower case.
func (c *compiler) requestHeader(at *field.Path, text string) string {
	faults := len(c.faults)
	name := c.headerName(at, text)
	if len(c.faults) == faults {
		return name
	}
	meant, _, _ := strings.Cut(strings.TrimLeft(name, ": "), ":")
	meant = strings.Join(strings.Fields(meant), "-")
	hint := didYouMean(meant, httpguts.ValidHeaderFieldName(meant))
	if instead, ok := pseudoHeaders[name]; ok {
		hint = "; use " + instead
	}
	c.faults[faults].Detail += hint
	return name
}
