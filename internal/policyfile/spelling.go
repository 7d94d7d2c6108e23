package policyfile

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// nearest returns the candidate that word is most likely a misspelling of.
func nearest(word string, candidates []string) (best string, ok bool) {
	// Two slips turn any short word into another.
	fewestEdits := min(len(word)/2, 2) + 1
	for _, candidate := range candidates {
		if edits := levenshtein.ComputeDistance(fold(word), fold(candidate)); edits < fewestEdits {
			best, fewestEdits = candidate, edits
		}
	}
	return best, best != ""
}

func resembles(word string, candidates ...string) bool {
	_, ok := nearest(word, candidates)
	return ok
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(word string) string { return separators.Replace(strings.ToLower(word)) }
