package policyfile

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"headgate.dev/headgate/api/v1alpha1"
)

// fileParser finds the policies among a file's objects.
type fileParser struct {
	file
	compiler    *compiler
	expansion   expansion
	linesBefore int // Of the section being read, whose nodes count lines from its start.
	objects     int
}

func parseFile(path string, text []byte, compiler *compiler) *file {
	p := fileParser{file: file{path: path}, compiler: compiler}
	for linesBefore, section := range sections(text) {
		p.linesBefore = linesBefore
		p.addSection(section)
	}
	// Whole lines of comments are a choice: that is how a file's last policy is turned off.
	commentedOut := bytes.Contains(text, []byte("#")) && bytes.HasSuffix(text, []byte("\n"))
	result := p.file
	result.blank = p.objects == 0 && len(p.faults) == 0 && !commentedOut
	return &result
}

func (p *fileParser) fault(line int, cause string) {
	p.faults = append(p.faults, Fault{File: p.path, Line: p.linesBefore + line, Cause: cause})
}

func (p *fileParser) addSection(section []byte) {
	roots, err := parseSection(section)
	for _, root := range roots {
		p.objects++
		if err := p.expansion.admit(root); err != nil {
			p.fault(root.Line, err.Error())
			continue
		}
		p.addObject(root)
	}
	if err != nil {
		p.fault(explainSyntaxError(err, section))
	}
}

func (p *fileParser) addObject(node *yaml.Node) {
	switch node = dealias(node); node.Kind {
	case yaml.SequenceNode:
		for _, item := range node.Content {
			p.addObject(item)
		}
	case yaml.MappingNode:
		p.addMapping(node)
	default:
		p.fault(node.Line, mismatch("an object with apiVersion and kind", node).Error())
	}
}

func (p *fileParser) addMapping(node *yaml.Node) {
	fields := entries(node)
	switch {
	case isList(fields):
		p.addItems(node, fields)
	case meantAsPolicy(fields):
		p.documents = append(p.documents, p.compiler.document(node, p.path, p.linesBefore))
	}
}

func (p *fileParser) addItems(list *yaml.Node, fields []entry) {
	i := slices.IndexFunc(fields, func(e entry) bool { return e.key == "items" })
	switch {
	case slices.ContainsFunc(fields, func(e entry) bool { return e.repeatOf != 0 }):
		p.fault(list.Line, `the list has a duplicate field; is a "---" missing between two objects?`)
	case i < 0:
		p.fault(list.Line, `a list needs "items"`)
	default:
		p.addObject(fields[i].value)
	}
}

func isList(fields []entry) bool {
	return slices.ContainsFunc(fields, func(e entry) bool {
		return e.key == "kind" && (fold(e.value.Value) == "list" || resembles(e.value.Value, v1alpha1.Kind+"List"))
	})
}

// policyFields give away a policy, or a list of them, that has lost its kind.
var policyFields = []string{"apiversion", "kind", "metadata", "spec", "limits", "items"}

// meantAsPolicy errs towards yes: a policy that is skipped limits nothing and tells nobody.
func meantAsPolicy(fields []entry) bool {
	var hasKind, hasPolicyField bool
	for _, e := range fields {
		switch value := e.value.Value; e.key {
		case "kind":
			if resembles(value, v1alpha1.Kind, "RateLimitPolicies") || fold(value) == "hgp" {
				return true
			}
			hasKind = value != ""
		case "apiVersion":
			if group, _, _ := strings.Cut(value, "/"); resembles(group, v1alpha1.GroupVersion.Group) || strings.Contains(group, "headgate") {
				return true
			}
		}
		hasPolicyField = hasPolicyField || slices.Contains(policyFields, fold(e.key))
	}
	return hasPolicyField && !hasKind
}
