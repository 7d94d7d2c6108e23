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
	policies, _, err := Survey(paths, rootNamespace)
	return policies, err
}

// Survey is [Load], and also says in one line what it skipped as not being a policy, if anything.
func Survey(paths []string, rootNamespace string) (_ []*policy.Policy, skipped string, _ error) {
	var faults Faults
	var others []string
	files := map[string]*file{}
	compiler := &compiler{rootNamespace: rootNamespace}
	for _, path := range paths {
		found, err := find(path)
		if err != nil {
			faults = append(faults, unreadable(path, err))
		}
		others = append(others, found.others...)
		for path := range found.files {
			if files[path] == nil {
				files[path] = read(path).parse(compiler)
			}
		}
	}
	valid, fileFaults := resolve(files)
	if faults = append(faults, fileFaults...); len(faults) > 0 {
		return nil, "", faults
	}
	others = slices.DeleteFunc(others, func(path string) bool { return files[path] != nil }) // It was also named by itself.
	return policiesOf(valid), describeSkipped(others, files), nil
}

// resolve returns, by name, the policies that are valid and defined once, and every fault.
func resolve(files map[string]*file) (valid map[string]document, faults Faults) {
	valid = map[string]document{}
	first := map[string]document{}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		faults = append(faults, files[path].faults...)
		for _, doc := range files[path].wholeDocuments() {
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
