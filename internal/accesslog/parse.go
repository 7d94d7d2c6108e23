package accesslog

import (
	"bytes"
	"errors"
	"regexp"

	"github.com/valyala/fastjson"
)

var (
	errNoRequest = errors.New("it is not a request")
	errFormat    = errors.New("it is in none of the known formats")
	errFields    = errors.New("its fields are cut short, or are not those of its format")
	errLineEnd   = errors.New("it holds a carriage return, and lines must end in LF or CRLF")
	errDuration  = errors.New("its duration is more than a year")
	errArray     = errors.New("it begins a JSON array (jq -c '.[]' gives one object a line)")
	errZone      = errors.New("its time has no zone (add Z for UTC)")
	errTime      = errors.New("it has no time in a known form")
)

// maxPrefixWords is the most words that kubectl, Compose, a container runtime or syslog puts before a line.
const maxPrefixWords = 6

// ownMessage is how Envoy and Istio's agent begin their own messages, which share a container's output.
var ownMessage = regexp.MustCompile(`\]\[\d+\]\[(trace|debug|info|warning|error|critical)\]|Z\t(debug|info|warn|warning|error|critical)\t`)

var jsonArray = regexp.MustCompile(`^\[\s*(\{|$)`)

// parser turns lines into entries. The zero value is ready for use.
type parser struct {
	arena
	headers []Field // of the line being read
	clock   commonClock
	json    fastjson.Parser
	keys    map[string]jsonKey
	scratch []byte
}

func (p *parser) parse(line []byte, e *Entry) error {
	if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) == 0 { // files that were joined keep their marks
		return errNoRequest
	}
	if bytes.IndexByte(line, '\r') >= 0 { // otherwise many lines would be read as one request
		return errLineEnd
	}
	err := errFormat
	for rest, words := line, 0; errors.Is(err, errFormat) && len(rest) > 0 && words <= maxPrefixWords; words++ {
		err = p.parseBare(rest, e)
		_, rest = cutWord(rest)
	}
	switch start := line[:min(len(line), 256)]; {
	case err == nil && e.Duration > maxDuration:
		return errDuration
	case !errors.Is(err, errFormat):
	case ownMessage.Match(start):
		return errNoRequest
	case jsonArray.Match(start):
		return errArray
	}
	return err
}

// parseBare reads a line with no prefix. Its error is errFormat unless the line at least begins as a known format does.
func (p *parser) parseBare(line []byte, e *Entry) (err error) {
	*e, p.headers = Entry{}, p.headers[:0]
	switch line[0] {
	case '[':
		err = p.parseEnvoy(line, e)
	case '{':
		err = p.parseJSON(line, e)
	default:
		err = p.parseCombined(line, e)
	}
	if err == nil {
		e.Headers = p.keepFields(p.headers)
		e.inferPeer()
	}
	return err
}

func (p *parser) addHeader(name string, value []byte) {
	if !isAbsent(value) {
		p.headers = append(p.headers, Field{name, p.keep(value)})
	}
}

// setRequest reads a request line, such as GET / HTTP/1.1.
func (p *parser) setRequest(line []byte, e *Entry) error {
	method, rest := cutWord(line)
	path, protocol := cutWord(rest)
	if isAbsent(method) || len(protocol) == 0 { // a TCP connection, or bytes that were not HTTP
		return errNoRequest
	}
	e.Method, e.Path = p.keep(method), p.keep(path)
	return nil
}

func cutWord(text []byte) (word, rest []byte) {
	i := bytes.IndexByte(text, ' ')
	if i < 0 {
		return text, nil
	}
	for word, rest = text[:i], text[i+1:]; len(rest) > 0 && rest[0] == ' '; {
		rest = rest[1:]
	}
	return word, rest
}

// count reads a number of at most twelve digits, which as milliseconds cannot overflow. A dash is 0.
func count(digits []byte) (n int64, ok bool) {
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, isAbsent(digits)
		}
		n = n*10 + int64(digit-'0')
	}
	return n, len(digits) > 0 && len(digits) <= 12
}
