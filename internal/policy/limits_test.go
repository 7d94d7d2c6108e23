package policy

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"headgate.dev/headgate/api/v1alpha1"
)

func TestThePageOfLimitsHasTheCodesFigures(t *testing.T) {
	want := map[string]int64{
		"Permits in a limit":             v1alpha1.MaxCount,
		"Days in a duration":             int64(v1alpha1.MaxDuration / (24 * time.Hour)),
		"Limits in a policy":             v1alpha1.MaxLimits,
		"Overrides":                      v1alpha1.MaxOverrides,
		"Exemptions":                     v1alpha1.MaxExemptions,
		"Entries of a `by`":              v1alpha1.MaxKeys,
		"Segments":                       v1alpha1.MaxSegments,
		"Items in a list":                v1alpha1.MaxListItems,
		"Items in the lists":             maxItems,
		"Targets":                        v1alpha1.MaxTargets,
		"Audiences":                      v1alpha1.MaxAudiences,
		"Response headers":               v1alpha1.MaxResponseHeaders,
		"Characters in a response head":  maxHeaderValueLength,
		"Characters in a response's":     v1alpha1.MaxBodyLength,
		"Characters in the name":         v1alpha1.MaxNameLength,
		"Characters in `issuer`":         v1alpha1.MaxURILength,
		"Characters in `jwks`":           v1alpha1.MaxJWKSLength,
		"Expressions":                    maxExpressions,
		"Characters in an expression":    v1alpha1.MaxExpressionLength,
		"Characters in a `pathRegex`":    v1alpha1.MaxRegexLength,
		"Characters in all its regexes":  maxRegexSize,
		"Steps":                          maxSteps,
		"Limits that count":              maxSteps / claimSteps,
		"Readings":                       maxReadings,
		"A limit that counts":            claimSteps,
		"Taking the claims":              tokenSteps,
		"A field of a match":             bytesPerStep,
		"Each query parameter":           fieldSteps,
		"An operator":                    nodeSteps,
		"A value that a function takes":  nodeSteps,
		"A function that takes a time z": timeZoneSteps,
		"Final costs":                    maxSettling,
	}
	page, err := os.ReadFile("../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	text := strings.ReplaceAll(string(page), "2^53", strconv.FormatInt(1<<53, 10))
	for start, figure := range want {
		row := regexp.MustCompile(`(?m)^\| ` + regexp.QuoteMeta(start) + `[^|]*\| [^|\d]*([\d,]+)`).FindStringSubmatch(text)
		if row == nil || strings.ReplaceAll(row[1], ",", "") != fmt.Sprint(figure) {
			t.Errorf("%s: the page has %q, want %d", start, row, figure)
		}
	}
}

func TestAPolicysListsAreBoundedTogether(t *testing.T) {
	obj := object(t, "api", window(1))
	principals := strings.Fields(strings.Repeat("p ", v1alpha1.MaxListItems))
	for range maxItems/len(principals) + 2 {
		obj.Spec.Exempt = append(obj.Spec.Exempt, v1alpha1.Match{Principals: principals})
	}
	if _, faults := Compile(obj, "default"); len(faults) != 1 || faults[0].Field != "spec.exempt[200].principals" {
		t.Errorf("got %.300v, want one fault at the first list too many", faults)
	}
}
