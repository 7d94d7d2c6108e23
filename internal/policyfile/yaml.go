package policyfile

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// entry is a key of a mapping and its value.
type entry struct {
	key    string
	line   int
	value  *yaml.Node
	repeat bool // Its mapping has given the key before.
}

// entries lists a mapping with its merge keys applied. A "<<" that merges no mapping stays as a key.
func entries(mapping *yaml.Node) []entry { return appendEntries(nil, mapping, map[string]bool{}) }

// appendEntries leaves out the keys that a mapping of higher rank has given.
func appendEntries(list []entry, mapping *yaml.Node, given map[string]bool) []entry {
	var merged []*yaml.Node
	own := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := dealias(pair[0]), dealias(pair[1])
		if sources, ok := mergeSources(key, value); ok {
			merged = append(merged, sources...)
			continue
		}
		if repeat := own[key.Value]; repeat || !given[key.Value] {
			list = append(list, entry{key: key.Value, line: pair[0].Line, value: value, repeat: repeat})
		}
		own[key.Value], given[key.Value] = true, true
	}
	for _, source := range merged {
		list = appendEntries(list, dealias(source), given)
	}
	return list
}

// valueOf returns the first value of a key, or a zero node.
func valueOf(fields []entry, key string) *yaml.Node {
	if i := slices.IndexFunc(fields, func(e entry) bool { return e.key == key }); i >= 0 {
		return fields[i].value
	}
	return &yaml.Node{}
}

func mergeSources(key, value *yaml.Node) (sources []*yaml.Node, ok bool) {
	if key.ShortTag() != "!!merge" {
		return nil, false
	}
	sources = []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	return sources, !slices.ContainsFunc(sources, func(n *yaml.Node) bool { return dealias(n).Kind != yaml.MappingNode })
}

func dealias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }
