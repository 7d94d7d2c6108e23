package accesslog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	readSize = 256 << 10
	// maxLine is far above the 60 KiB of headers that Envoy accepts by default. JSON can take 100 times its size to parse.
	maxLine = 1 << 20
	// maxExcerpt is how much of an unreadable line is shown.
	maxExcerpt = 120
)

var (
	errTooLong = errors.New("it is longer than 1 MiB")
	errBinary  = errors.New("it is not text (of compressed forms, only gzip is read)")
)

// Stats says what became of a log's lines.
type Stats struct {
	Lines int64 `json:"lines"`
	// Skipped lines are known not to be requests: blank ones, the proxy's own messages, TCP connections.
	Skipped         int64    `json:"skipped"`
	Unreadable      int64    `json:"unreadable"`
	FirstUnreadable *BadLine `json:"firstUnreadable,omitempty"`
	// CutShort says that a compressed log ends in the middle of its data.
	CutShort bool `json:"cutShort,omitempty"`
}

// BadLine is a line that could not be read.
type BadLine struct {
	Number int64  `json:"number"`
	Cause  string `json:"cause"`
	// Excerpt is its beginning, without what looks like a secret. It may hold control characters.
	Excerpt string `json:"excerpt"`
}

// Reader reads a log's requests, in the order of its lines.
type Reader struct {
	Stats

	lines  *bufio.Reader
	long   []byte // a line that is longer than the buffer
	parser parser
}

// NewReader returns a reader of a log that may be compressed with gzip, and may begin with a byte order mark.
func NewReader(log io.Reader) (*Reader, error) {
	log, err := decompress(log)
	if err != nil {
		return nil, err
	}
	return &Reader{lines: bufio.NewReaderSize(transform.NewReader(log, unicode.BOMOverride(transform.Nop)), readSize)}, nil
}

// Read fills in the next request, or returns [io.EOF]. It counts the lines that are not requests, and goes on.
func (r *Reader) Read(e *Entry) error {
	for {
		line, err := r.readLine()
		if err != nil {
			return err
		}
		r.Lines++
		if err = errTooLong; len(line) <= maxLine {
			err = r.parser.parse(line, e)
		}
		switch {
		case err == nil:
			return nil
		case errors.Is(err, errNoRequest):
			r.Skipped++
		default:
			r.noteUnreadable(line, err)
		}
	}
}

// readLine returns a line that is valid until the next call. It drops what is well beyond maxLine.
func (r *Reader) readLine() ([]byte, error) {
	if r.CutShort {
		return nil, io.EOF
	}
	line, err := r.lines.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		for r.long = append(r.long[:0], line...); errors.Is(err, bufio.ErrBufferFull); {
			if line, err = r.lines.ReadSlice('\n'); len(r.long) <= maxLine {
				r.long = append(r.long, line...)
			}
		}
		line = r.long
	}
	if r.CutShort = errors.Is(err, io.ErrUnexpectedEOF); r.CutShort {
		err = io.EOF
	}
	if len(line) > 0 && errors.Is(err, io.EOF) {
		return line, nil
	}
	return line, err
}

func (r *Reader) noteUnreadable(line []byte, cause error) {
	if r.Unreadable++; r.FirstUnreadable == nil {
		if bytes.IndexByte(line, 0) >= 0 {
			cause = errBinary
		}
		r.FirstUnreadable = &BadLine{Number: r.Lines, Cause: cause.Error(), Excerpt: excerpt(line)}
	}
}

// secrets finds a query, all that follows the name of a credential, and any long run that could be a token.
var secrets = regexp.MustCompile(`(?i)(\?)[^\s"]+|(auth(?:orization)?\b|bearer|basic|cookie|key|token|secret|passw|session).*|[\w+=-]{24,}`)

func excerpt(line []byte) string {
	line = bytes.TrimSpace(line)
	masked := secrets.ReplaceAll(line[:min(len(line), 2*maxExcerpt)], []byte("$1$2***"))
	if len(masked) > maxExcerpt {
		return string(masked[:maxExcerpt]) + "..."
	}
	return string(masked)
}
