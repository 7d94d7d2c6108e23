// Package policyfile reads policies from YAML and JSON files, and reloads them when they change.
package policyfile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"headgate.dev/headgate/internal/policy"
)

// Load reads the policies in files and folders once. Its error is Faults, and lists them all.
func Load(paths []string, rootNamespace string) ([]*policy.Policy, error) {
	var faults Faults
	files := map[string]*file{}
	compiler := &compiler{rootNamespace: rootNamespace}
	for _, path := range paths {
		found, err := find(path)
		if err != nil {
			faults = append(faults, unreadable(path, err))
		}
		for path := range found {
			if files[path] == nil {
				files[path] = read(path).parse(compiler)
			}
		}
	}
	valid, fileFaults := resolve(files)
	if faults = append(faults, fileFaults...); len(faults) > 0 {
		return nil, faults
	}
	return policiesOf(valid), nil
}

// resolve returns, by name, the policies that are valid and defined once, and every fault.
func resolve(files map[string]*file) (valid map[string]document, faults Faults) {
	valid = map[string]document{}
	first := map[string]document{}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		faults = append(faults, files[path].faults...)
		for _, doc := range files[path].documents {
			faults = append(faults, doc.faults...)
			if original, taken := first[doc.name]; taken && doc.name != "" {
				faults = append(faults, duplicate(doc, original))
				delete(valid, doc.name)
				continue
			}
			first[doc.name] = doc
			if doc.policy != nil {
				valid[doc.name] = doc
			}
		}
	}
	slices.SortStableFunc(faults, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return valid, faults
}

func duplicate(doc, original document) Fault {
	return Fault{
		File: doc.file, Line: doc.line, Policy: doc.name, Field: "metadata.name",
		Cause: fmt.Sprintf("is already defined at %s:%d", original.file, original.line),
	}
}

func policiesOf(documents map[string]document) []*policy.Policy {
	policies := make([]*policy.Policy, 0, len(documents))
	for _, name := range slices.Sorted(maps.Keys(documents)) {
		policies = append(policies, documents[name].policy)
	}
	return policies
}
