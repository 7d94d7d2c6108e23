package policyfile

import (
	"bytes"
	"slices"

	"go.yaml.in/yaml/v3"
)

// fileParser finds the policies among a file's objects.
type fileParser struct {
	file
	compiler     *compiler
	expansion    expansion
	linesBefore  int // Of the section being read, whose nodes count lines from its start.
	objects      int
	policyFaults int
}

func parseFile(path string, text []byte, compiler *compiler) *file {
	p := fileParser{file: file{path: path, otherKinds: map[string]bool{}}, compiler: compiler}
	if err := p.addSections(text); err != nil {
		p.faults = append(p.faults, Fault{File: path, Cause: err.Error()})
	}
	result := p.file
	result.midLine = len(text) > 0 && !bytes.HasSuffix(text, []byte("\n"))
	// Whole lines of comments are a choice: that is how a file's last policy is turned off.
	commentedOut := bytes.Contains(text, []byte("#")) && !result.midLine
	result.blank = p.objects == 0 && len(p.faults) == 0 && !commentedOut
	return &result
}

func (p *fileParser) fault(line int, cause string) {
	p.faults = append(p.faults, Fault{File: p.path, Line: p.linesBefore + line, Cause: shorten(cause)})
}

func (p *fileParser) gaveUp() bool { return len(p.faults)+p.policyFaults >= maxFaults }

// addSections returns why it stopped before the end, if it did.
func (p *fileParser) addSections(text []byte) error {
	count := 0
	for linesBefore, section := range sections(text) {
		if count++; count > maxDocuments {
			return errDocuments
		}
		p.linesBefore = linesBefore
		if p.addSection(section); p.gaveUp() {
			return errFaults
		}
	}
	return nil
}

func (p *fileParser) addSection(section []byte) {
	if estimateValues(section) > maxValues {
		p.fault(1, errValues.Error())
		return
	}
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
	if p.gaveUp() {
		return
	}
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
		doc := p.compiler.document(node, p.path, p.linesBefore)
		p.documents, p.policyFaults = append(p.documents, doc), p.policyFaults+len(doc.faults)
	default:
		p.otherKinds[kindOf(fields)] = true
	}
}

func (p *fileParser) addItems(list *yaml.Node, fields []entry) {
	switch items := valueOf(fields, "items"); {
	case slices.ContainsFunc(fields, func(e entry) bool { return e.repeat }):
		p.fault(list.Line, `the list has a duplicate field; is a "---" missing between two objects?`)
	case items.IsZero():
		p.fault(list.Line, `a list needs "items"`)
	default:
		p.addObject(items)
	}
}
