package accesslog

import (
	"bufio"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
)

const (
	// maxExpansion is above what a log of one line, repeated without end, reaches.
	maxExpansion = 500
	// freeExpansion is how much may come of any input.
	freeExpansion = 16 << 20
)

var errExpansion = fmt.Errorf("it expands more than %d times, which no log does; if it is one, decompress it first", maxExpansion)

// decompress returns a log that is not compressed with gzip as it is.
func decompress(log io.Reader) (_ io.Reader, err error) {
	e := &expander{source: countingReader{Reader: log}}
	e.buffered = bufio.NewReaderSize(&e.source, readSize)
	if magic, _ := e.buffered.Peek(2); string(magic) != "\x1f\x8b" { // a failure comes again at the first read
		return e.buffered, nil
	}
	e.expanded.Reader, err = gzip.NewReader(e.buffered)
	return e, err
}

// expander keeps the work in proportion to the size of a compressed log.
type expander struct {
	source, expanded countingReader
	buffered         *bufio.Reader
}

func (e *expander) Read(data []byte) (int, error) {
	if used := e.source.count - int64(e.buffered.Buffered()); e.expanded.count > freeExpansion+used*maxExpansion {
		return 0, errExpansion
	}
	return e.expanded.Read(data)
}

type countingReader struct {
	io.Reader
	count int64
}

func (c *countingReader) Read(data []byte) (int, error) {
	n, err := c.Reader.Read(data)
	c.count += int64(n)
	return n, err
}
