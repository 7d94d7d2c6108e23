package policyfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxListed is the most names in one message.
const maxListed = 20

// describeSkipped names the files and the kinds of object that were passed over, as a policy may
// be among them: in api.yaml.txt, or inside a ConfigMap. It is empty if there are none.
func describeSkipped(otherFiles []string, files map[string]*file) string {
	kinds := map[string]bool{}
	for _, f := range files {
		maps.Copy(kinds, f.otherKinds)
	}
	var parts []string
	if len(otherFiles) > 0 {
		parts = append(parts, "files that do not end in .yaml, .yml or .json: "+listNames(otherFiles))
	}
	if len(kinds) > 0 {
		parts = append(parts, "objects of other kinds: "+listNames(slices.Sorted(maps.Keys(kinds))))
	}
	return printable(strings.Join(parts, "; "))
}

func listNames(names []string) string {
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}
