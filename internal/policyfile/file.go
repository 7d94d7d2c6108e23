package policyfile

import (
	"crypto/sha256"
	"io"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// file is what was found in one file.
type file struct {
	path       string
	documents  []document
	faults     []Fault // Those that belong to no policy.
	blank      bool    // It holds nothing, as when a writer has truncated it and not yet written.
	otherKinds map[string]bool

	midLine bool // It does not end in a line break.
	// unrested counts the polls for which the writer of a file that was changed in place may only be pausing.
	unrested int
	// cutShort says that an unrested file has lost its final line break, so its last policy may be a part of one.
	cutShort bool
}

// wholeDocuments leaves out a valid policy that may not be all there yet.
func (f *file) wholeDocuments() []document {
	if last := len(f.documents) - 1; f.cutShort && last >= 0 && f.documents[last].policy != nil {
		return f.documents[:last]
	}
	return f.documents
}

// trustworthy reports whether a policy's absence from the file means that it was removed.
// A file with a fault may be half-written.
func (f *file) trustworthy() bool {
	return !f.blank && len(f.faults) == 0 &&
		!slices.ContainsFunc(f.documents, func(d document) bool { return len(d.faults) > 0 })
}

// content is the outcome of reading a file.
type content struct {
	path string
	text []byte
	err  error
}

func read(path string) content {
	text, err := readText(path)
	return content{path: path, text: text, err: err}
}

func (c content) sum() digest {
	if c.err != nil {
		return sha256.Sum256([]byte(c.err.Error()))
	}
	return sha256.Sum256(c.text)
}

func (c content) parse(compiler *compiler) *file {
	if c.err != nil {
		return &file{path: c.path, faults: []Fault{unreadable(c.path, c.err)}}
	}
	return parseFile(c.path, c.text, compiler)
}

func readText(path string) ([]byte, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, errTooLarge
	}
	return text, err
}
