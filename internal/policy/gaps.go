package policy

// Supply is what a source of requests, such as a log, can tell of them.
type Supply struct {
	// Variables has the names of CEL's variables that are not maps of headers, and "duration".
	Variables map[string]bool
	// Headers has, for each of CEL's maps of headers, the names in it.
	Headers map[string]map[string]bool
}

// Gap is something that a policy reads and a [Supply] lacks.
type Gap struct {
	// Limit is empty for an exemption.
	Limit string
	// Use is a verb, such as "keys on", and Input its object.
	Use, Input string
}

var inWords = map[string]string{
	"request.method": "the method", "request.host": "the host", "request.path": "the path", "request.query": "the query",
	"request.cookies": "cookies", "client.ip": "the client's address", "client.principal": "the mTLS principal",
	"context": "the route's context", "metadata": "Envoy's metadata", "jwt": "a token's claims",
	"response.code": "the status", "duration": "the request's duration",
	"request.headers": "the header", "response.headers": "the response header", "response.trailers": "the trailer",
}

// Gaps returns what the policy reads and the supply lacks, apart from headers whose names an expression computes.
func (p *Policy) Gaps(supply Supply) (gaps []Gap) {
	for _, in := range p.inputs {
		switch {
		case in.header == "" && !supply.Variables[in.variable]:
			gaps = append(gaps, Gap{in.limit, in.use, inWords[in.variable]})
		case in.header != "" && in.header != computedName && !supply.Headers[in.variable][in.header]:
			gaps = append(gaps, Gap{in.limit, in.use, inWords[in.variable] + " " + in.header})
		}
	}
	return gaps
}
