package policyfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

var (
	documentStart = regexp.MustCompile(`^---(\s|$)`)
	tabIndent     = regexp.MustCompile(`(?m)^ *\t+[\w-]`)
	syntaxError   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
)

// sections cuts text at each "---", so that a syntax error spoils only its own document.
// It yields each section with the number of lines before it.
func sections(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		var start, end, linesBefore, lines int
		for line := range bytes.Lines(text) {
			if documentStart.Match(line) {
				if !yield(linesBefore, text[start:end]) {
					return
				}
				start, linesBefore = end, lines
			}
			end += len(line)
			lines++
		}
		yield(linesBefore, text[start:])
	}
}

// parseSection returns the documents that are not empty, up to the first syntax error.
func parseSection(section []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(section)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return roots, err
		}
		if root := document.Content[0]; !isNull(root) {
			roots = append(roots, root)
		}
	}
}

// explainSyntaxError takes the line out of the parser's message, which leaves it out for the
// first, and names a cause that the eye cannot see.
func explainSyntaxError(err error, section []byte) (line int, cause string) {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ = strconv.Atoi(parts[1])
	cause = "not valid YAML: " + parts[2]
	switch {
	case tabIndent.Match(section):
		cause += "; indent with spaces, not tabs"
	case bytes.ContainsRune(section, '\u00a0'):
		cause += "; the document has no-break spaces (U+00A0), so retype them as spaces"
	}
	return max(line, 1), cause
}

// expansion measures what a file's aliases would add to it, without expanding them.
type expansion struct {
	added   int
	anchors map[*yaml.Node]int
}

var errExpansion = fmt.Errorf("aliases refer to themselves, or add more than %d MiB to the file", maxFileSize>>20)

func (e *expansion) admit(root *yaml.Node) error {
	before := e.added
	e.anchors = map[*yaml.Node]int{}
	e.measure(root)
	if e.added > maxFileSize {
		e.added = before
		return errExpansion
	}
	return nil
}

func (e *expansion) measure(node *yaml.Node) int {
	const bytesPerNode, tooLarge = 8, maxFileSize + 1
	if node.Kind == yaml.AliasNode {
		size, complete := e.anchors[node.Alias]
		if !complete {
			size = tooLarge
		}
		e.added = min(e.added+size, tooLarge)
		return size
	}
	size := bytesPerNode + len(node.Value)
	for _, child := range node.Content {
		size = min(size+e.measure(child), tooLarge)
	}
	if node.Anchor != "" {
		e.anchors[node] = size
	}
	return size
}

// entry is a key of a mapping and its value.
type entry struct {
	key      string
	line     int
	value    *yaml.Node
	repeatOf int // The line where the mapping first gave this key, if this is a repeat.
}

// entries lists a mapping with its merge keys applied. A "<<" that merges no mapping stays as a key.
func entries(mapping *yaml.Node) []entry {
	var own, merged []entry
	firstLine := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := dealias(pair[0]), dealias(pair[1])
		if sources, ok := mergeSources(key, value); ok {
			for _, source := range sources {
				merged = append(merged, entries(dealias(source))...)
			}
			continue
		}
		own = append(own, entry{key: key.Value, line: pair[0].Line, value: value, repeatOf: firstLine[key.Value]})
		if firstLine[key.Value] == 0 {
			firstLine[key.Value] = pair[0].Line
		}
	}
	for _, e := range merged {
		if firstLine[e.key] == 0 || e.repeatOf != 0 {
			firstLine[e.key] = e.line
			own = append(own, e)
		}
	}
	return own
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
