package accesslog

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fastjson"
)

// A role is what a JSON field tells.
type role uint8

const (
	asHeader role = iota
	asNothing
	asTime
	asMethod
	asHost
	asPath
	asRequestLine
	asPeer
	asPrincipal
	asStatus
	asMilliseconds
	asSeconds
	asEntryType
	asLevel
	asClaims
	asHeaders
	asResponseHeaders
	asResponseTrailers
	roleCount
)

// fieldNames has each role's names, the most trusted first. Any other field is a request header.
var fieldNames = [roleCount]string{
	asTime:             "start-time timestamp time ts time-iso8601 time-local",
	asMethod:           "method request-method http-method",
	asHost:             "authority host http-host",
	asPath:             "x-envoy-origin-path x-envoy-original-path path request-uri request-path uri",
	asRequestLine:      "request",
	asPeer:             "downstream-direct-remote-address downstream-remote-address downstream-remote-address-without-port remote-addr remote-address remote-ip client-ip",
	asPrincipal:        "downstream-peer-uri-san principal",
	asStatus:           "response-code status status-code",
	asMilliseconds:     "duration duration-ms",
	asSeconds:          "request-time",
	asEntryType:        "access-log-type",
	asLevel:            "level",
	asClaims:           "jwt",
	asHeaders:          "request-headers",
	asResponseHeaders:  "response-headers",
	asResponseTrailers: "response-trailers",
	asNothing: `protocol response-flags response-code-details connection-termination-details bytes-received bytes-sent
		upstream-transport-failure-reason upstream-host upstream-cluster upstream-local-address upstream-service-time
		x-envoy-upstream-service-time downstream-local-address requested-server-name route-name body-bytes-sent`,
}

// jsonKey is what a field's name means.
type jsonKey struct {
	role   role
	rank   int
	header string
}

var knownKeys = func() map[string]jsonKey {
	keys := map[string]jsonKey{"request-id": {header: "x-request-id"}} // Istio's name for it
	for r, names := range fieldNames {
		for rank, name := range strings.Fields(names) {
			keys[name] = jsonKey{role: role(r), rank: rank}
		}
	}
	return keys
}()

// These bound the names whose meaning is remembered.
const maxKeys, maxKeyLength = 1024, 256

var (
	errJSON     = errors.New("it is not one complete JSON object (jq -c puts each on a line)")
	errNoTarget = errors.New("it has no method and no path")
	errNumber   = errors.New("its status or duration is not a number")
)

func (p *parser) key(spelt []byte) jsonKey {
	if key, ok := p.keys[string(spelt)]; ok {
		return key
	}
	name := strings.ReplaceAll(strings.ToLower(strings.TrimLeft(string(spelt), ":@")), "_", "-")
	key, ok := knownKeys[name]
	if !ok {
		key.header = strings.TrimPrefix(name, "http-") // as nginx names them
	}
	if len(spelt) > maxKeyLength {
		return key
	}
	if p.keys == nil || len(p.keys) == maxKeys {
		p.keys = map[string]jsonKey{}
	}
	p.keys[string(spelt)] = key
	return key
}

// jsonLine has the best field for each role.
type jsonLine [roleCount]*fastjson.Value

func (p *parser) parseJSON(text []byte, e *Entry) (err error) {
	root, err := p.json.ParseBytes(text)
	if err != nil {
		return errJSON
	}
	line := p.sortFields(root.GetObject())
	if err := p.setJSONRequest(&line, e); err != nil {
		return err
	}
	if e.Start, err = p.parseTime(p.textOf(line[asTime])); err != nil {
		return err
	}
	e.Host, e.Peer, e.Principal = p.keep(p.textOf(line[asHost])), p.keep(p.textOf(line[asPeer])), p.keep(p.textOf(line[asPrincipal]))
	e.Claims = p.keep(p.textOf(line[asClaims]))
	p.headers = p.appendFields(p.headers, line[asHeaders])
	e.ResponseHeaders, e.ResponseTrailers = p.appendFields(nil, line[asResponseHeaders]), p.appendFields(nil, line[asResponseTrailers])
	return line.setOutcome(e)
}

func (p *parser) sortFields(object *fastjson.Object) (line jsonLine) {
	var ranks [roleCount]int
	object.Visit(func(name []byte, value *fastjson.Value) {
		switch key := p.key(name); {
		case key.role == asNothing || isAbsent(p.textOf(value)):
		case key.role == asHeader:
			p.headers = p.appendField(p.headers, key.header, value)
		case line[key.role] == nil || key.rank < ranks[key.role]:
			line[key.role], ranks[key.role] = value, key.rank
		}
	})
	return line
}

func (p *parser) setJSONRequest(line *jsonLine, e *Entry) error {
	switch kind := line[asEntryType].GetStringBytes(); {
	case bytes.HasSuffix(kind, []byte("Periodic")) || bytes.HasSuffix(kind, []byte("Start")): // its last entry is to come
		return errNoRequest
	case line[asMethod] != nil || line[asPath] != nil:
		e.Method, e.Path = p.keep(p.textOf(line[asMethod])), p.keep(p.textOf(line[asPath]))
		return nil
	case line[asRequestLine].GetStringBytes() != nil:
		return p.setRequest(line[asRequestLine].GetStringBytes(), e)
	case line[asLevel] != nil || line[asStatus] != nil && line[asStatus].String() == "0": // a message, or a TCP connection
		return errNoRequest
	}
	return errNoTarget
}

func (line *jsonLine) setOutcome(e *Entry) error {
	const maxStatus = 999
	status, statusOK := number(line[asStatus])
	milliseconds, millisecondsOK := number(line[asMilliseconds])
	seconds, secondsOK := number(line[asSeconds])
	if !statusOK || status > maxStatus || !millisecondsOK || !secondsOK {
		return errNumber
	}
	e.Status, e.Duration = int(status), time.Duration(min(max(milliseconds*1e6, seconds*1e9), float64(2*maxDuration)))
	return nil
}

// number reads a number that may be quoted. One that is absent is 0.
func number(value *fastjson.Value) (n float64, ok bool) {
	var err error
	switch {
	case value == nil:
	case value.Type() == fastjson.TypeString:
		n, err = strconv.ParseFloat(string(value.GetStringBytes()), 64)
	default:
		n, err = value.Float64()
	}
	return n, err == nil && n >= 0 && !math.IsInf(n, 0)
}

// textOf returns a string's content, or any other value as JSON. It is valid until the next call.
func (p *parser) textOf(value *fastjson.Value) []byte {
	switch {
	case value == nil || value.Type() == fastjson.TypeNull:
		return nil
	case value.Type() == fastjson.TypeString:
		return value.GetStringBytes()
	}
	p.scratch = value.MarshalTo(p.scratch[:0])
	return p.scratch
}

func (p *parser) appendFields(fields []Field, object *fastjson.Value) []Field {
	object.GetObject().Visit(func(name []byte, value *fastjson.Value) {
		fields = p.appendField(fields, strings.ToLower(p.keep(name)), value)
	})
	return fields
}

// appendField takes an array for a header's values, as Go's programs log them.
func (p *parser) appendField(fields []Field, name string, value *fastjson.Value) []Field {
	values := []*fastjson.Value{value}
	if value.Type() == fastjson.TypeArray {
		values = value.GetArray()
	}
	for _, value := range values {
		if text := p.keep(p.textOf(value)); text != "" {
			fields = append(fields, Field{name, text})
		}
	}
	return fields
}
