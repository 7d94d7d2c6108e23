package policyfile

import (
	"bytes"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// These bound the time and memory that one file can take.
const (
	maxFileSize  = 16 << 20
	maxDocuments = 200_000
	maxValues    = 2_000_000 // In a document. The parser takes some 200 bytes for each.
	maxKeyLength = 512
	maxFaults    = 1000
)

var (
	errTooLarge  = fmt.Errorf("is larger than %d MiB; split it into several files", maxFileSize>>20)
	errDocuments = fmt.Errorf("has more than %d documents; split it into several files", maxDocuments)
	errValues    = errors.New("the document has more than 2 million lines and values; split it into several")
	errFaults    = fmt.Errorf("has %d faults or more, and was read no further", maxFaults)
	errExpansion = fmt.Errorf("aliases refer to themselves, or add more than %d MiB to the file", maxFileSize>>20)
)

// estimateValues counts what can begin a value, before the parser has spent memory on any.
func estimateValues(section []byte) (n int) {
	for _, opening := range []string{"\n", "\r", "\u0085", "\u2028", "\u2029", ",", "[", "{", "- ", "? "} {
		n += bytes.Count(section, []byte(opening))
	}
	return n - bytes.Count(section, []byte("\r\n"))
}

// expansion measures what a file's aliases would add to it, without expanding them.
type expansion struct {
	added   int
	anchors map[*yaml.Node]int
}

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
