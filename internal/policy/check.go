package policy

import (
	"time"
	"unsafe"

	"headgate.dev/headgate/limiters"
)

// Field is a name and a value.
type Field struct{ Name, Value string }

// Request is what is known of a request, as the proxy reports it. Nothing keeps
// its strings past the check, so they may point into a buffer that is used again.
type Request struct {
	Method string
	Host   string
	// Path has the query too, and is not decoded.
	Path string
	// Headers has names in lower case. A repeated header may be several entries, or one joined by bare commas.
	Headers []Field
	// SentHeaders is set if the proxy leaves all others out of Headers.
	SentHeaders HeaderList
	// Peer is the IP address at the other end of the connection.
	Peer string
	// Principal is the identity in the peer's certificate.
	Principal string

	// Context has the route's context extensions. "policy" names the route's policies, and "gateway" its Gateway.
	Context []Field
	// Route is the Gateway API object that the route came from, if the proxy reports it.
	Route Target
	// Metadata returns the proxy's filter metadata, as plain maps. It is called only if a policy reads it, and may be nil.
	Metadata func() (map[string]any, error)
}

// Check is one request on its way to a decision. The zero value is ready for
// use. Reusing one, after Reset, is what keeps a decision from allocating.
type Check struct {
	Request
	Decision
	// Waited is the time that the request spent in queues.
	Waited time.Duration

	// These are worked out when they are first needed.
	path       cleanedPath
	host       string
	client     client
	caller     caller
	metadata   map[string]any
	query, jar parsed

	engine   *Engine
	trace    *trace // nil, except in Explain
	budget   budget
	policies []*Policy
	claims   []limiters.Claim
	tiers    []*tier // of each claim

	// These belong to the expression that is being evaluated.
	response *Response // for a final cost
	purpose  purpose
	readings readings

	values []string // the result of the last look-up
	text   []byte   // backs the strings that were decoded
	tuple  tuple
}

// maxKept is the most elements that a check's buffers keep for its next use.
const maxKept = 16 << 10

// Reset readies the check for another request.
func (c *Check) Reset() {
	c.Request = Request{Headers: emptied(c.Headers), Context: emptied(c.Context)}
	c.startOver()
	c.Waited = 0
	c.path, c.host, c.client, c.caller, c.metadata = cleanedPath{}, "", client{}, caller{}, nil
	c.values, c.text = emptied(c.values), emptied(c.text)
	c.query, c.jar = parsed{fields: emptied(c.query.fields)}, parsed{fields: emptied(c.jar.fields)}
	c.readings = readings{}
	c.tuple.reset()
}

// startOver forgets the decision, and keeps the request.
func (c *Check) startOver() {
	c.Decision = Decision{Ticket: emptied(c.Ticket), Bill: emptied(c.Bill)}
	c.policies, c.claims, c.tiers = c.policies[:0], c.claims[:0], c.tiers[:0]
}

func emptied[T any](s []T) []T {
	if cap(s) > maxKept {
		return nil
	}
	return s[:0]
}

// keep returns, as a string, what was appended to c.text from start on. It is valid until Reset.
func (c *Check) keep(start int) string {
	return unsafe.String(unsafe.SliceData(c.text[start:]), len(c.text)-start)
}

// Header returns the first value of the header with this lower-case name, as it was sent.
func (r *Request) Header(name string) string { return lookUp(r.Headers, name) }

func lookUp(fields []Field, name string) string {
	for i := range fields {
		if fields[i].Name == name {
			return fields[i].Value
		}
	}
	return ""
}
