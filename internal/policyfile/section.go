package policyfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

var (
	documentMarker = regexp.MustCompile(`^(---|\.\.\.|%YAML 1\.[12])([ \t]+(#[^\r\n]*)?|\r?\n|$)`)
	// onlyJSON matches what a JSON string may hold and the YAML parser refuses or changes: "\/", surrogates,
	// and Unicode's controls and line breaks. It matches "\\" too, so that no escape is taken from the middle of that.
	onlyJSON = regexp.MustCompile(`\\[\\/]|(?i:\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f]..)|[\x7f-\x9f\x{2028}\x{2029}\x{feff}\x{fffe}\x{ffff}]`)
)

// sections cuts text into its documents, so that a syntax error spoils only one.
// It yields each that is not blank, with the number of lines before it.
func sections(text []byte) iter.Seq2[int, []byte] {
	text = bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n")) // Files that were joined keep their marks.
	return func(yield func(int, []byte) bool) {
		linesBefore := 0
		for between, marker := range betweenMarkers(text) {
			for section := range splitJSON(between) {
				if len(bytes.TrimSpace(section)) > 0 && !yield(linesBefore, section) {
					return
				}
				linesBefore += countLines(section)
			}
			linesBefore += countLines(marker)
		}
	}
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// betweenMarkers yields the text up to each marker such as "---", and the marker.
func betweenMarkers(text []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(between, marker []byte) bool) {
		var start, end int
		for line := range bytes.Lines(text) {
			if marker := documentMarker.Find(line); marker != nil {
				if !yield(text[start:end], marker) {
					return
				}
				start = end + len(marker)
			}
			end += len(line)
		}
		yield(text[start:], nil)
	}
}

// splitJSON yields each JSON object or array that text begins with, as jq writes them, the space before each, and then the rest.
func splitJSON(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		decoder, start := json.NewDecoder(bytes.NewReader(text)), int64(0)
		for value := (json.RawMessage{}); decoder.Decode(&value) == nil && (value[0] == '{' || value[0] == '['); start = decoder.InputOffset() {
			space := text[start : decoder.InputOffset()-int64(len(value))]
			if !yield(space) || !yield(onlyJSON.ReplaceAllFunc(value, escapeForYAML)) {
				return
			}
		}
		rest := text[start:]
		if start > 0 {
			rest = bytes.TrimLeft(rest, " \t") // YAML takes a tab before a comment, but not at a line's start.
		}
		yield(rest)
	}
}

func escapeForYAML(part []byte) []byte {
	var text string
	_ = json.Unmarshal(fmt.Appendf(nil, `"%s"`, part), &text) // It is a part of valid JSON.
	quoted := strconv.QuoteToASCII(text)
	return []byte(quoted[1 : len(quoted)-1])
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
