package policy

import (
	"fmt"
	"slices"
	"strings"
)

// A proxy can be set to send only some of a request's headers. One that it leaves out looks
// like one that the client left out, so it also says which it sends, and each policy is held to that.

// HeaderListKey is the name under which a proxy sends its [HeaderList], in the metadata of its call.
const HeaderListKey = "headgate-headers"

// HeaderList names the only headers that a proxy sends, in lower case and separated by commas. If it is empty, all are sent.
type HeaderList string

// after returns what follows the name, and whether it is there.
func (l HeaderList) after(name string) (HeaderList, bool) {
	for rest := string(l); rest != ""; {
		var item string
		if item, rest, _ = strings.Cut(rest, ","); item == name {
			return HeaderList(rest), true
		}
	}
	return "", false
}

func (l HeaderList) has(name string) bool {
	_, found := l.after(name)
	return found
}

// hasAll takes one pass over the text if both are sorted, so a list needs no parsing and no cache.
func (l HeaderList) hasAll(names []string) bool {
	rest := l
	for _, name := range names {
		var found bool
		if rest, found = rest.after(name); !found && !l.has(name) {
			return false
		}
	}
	return true
}

// Headers returns the names of the request headers that the policy reads, or an error if any header could be among them.
func (p *Policy) Headers() ([]string, error) {
	for _, in := range p.inputs {
		if in.variable == "request.headers" && in.header == computedName {
			return nil, fmt.Errorf("%s: %s %s an expression that reads request.headers other than by a constant name, so it needs every header",
				p.name, in.part(), in.use)
		}
	}
	return slices.Clone(p.headers), nil
}

func (in input) part() string {
	if in.limit == "" {
		return "an exemption"
	}
	return fmt.Sprintf("the limit %q", in.limit)
}

// headersBehind returns the request headers from which these inputs are worked out, sorted.
func (p *Policy) headersBehind(inputs ...input) (names []string) {
	for _, in := range inputs {
		switch {
		case in.variable == "request.headers":
			names = append(names, in.header)
		case in.variable == "request.cookies":
			names = append(names, "cookie")
		case in.variable == "client.ip":
			names = append(names, "x-forwarded-for")
		case in.variable == "jwt" && p.issuer != nil && !p.issuer.byEnvoy:
			names = append(names, "authorization", "x-forwarded-for") // verifying is rationed by address
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// requireHeaders reports false if a limit that is enforced depends on a header that c's proxy does not send.
// It takes a shadow limit that does so out of the check, as its counts would mislead.
func (e *Engine) requireHeaders(c *Check) (ok bool) {
	if c.SentHeaders == "" {
		return true
	}
	ok = true
	for i, p := range c.policies {
		if c.SentHeaders.hasAll(p.headers) {
			continue
		}
		rest, refused := p.within(c.SentHeaders)
		e.noteUnsent(p, c.SentHeaders, refused)
		c.policies[i], ok = rest, ok && !refused
	}
	return ok
}

// within returns the policy with only the limits that these headers suffice for, and whether an enforced one is lost.
func (p *Policy) within(sent HeaderList) (_ *Policy, losesEnforced bool) {
	blind := map[string]bool{} // by limit, and "" for an exemption, on which every limit depends
	for _, in := range p.inputs {
		blind[in.limit] = blind[in.limit] || !sent.hasAll(p.headersBehind(in))
	}
	rest := *p
	rest.limits = nil
	for _, l := range p.limits {
		if !blind[l.name] && !blind[""] {
			rest.limits = append(rest.limits, l)
		} else if !l.shadow {
			losesEnforced = true
		}
	}
	return &rest, losesEnforced
}

// UnsentHeaders returns how often a policy has read a header that the proxy does not send, refused or not.
func (e *Engine) UnsentHeaders() uint64 { return e.unsent.Load() }

func (e *Engine) noteUnsent(p *Policy, sent HeaderList, refused bool) {
	if e.unsent.Add(1); refused {
		e.unknownNames.Add(1)
	}
	// With the list in the key, one proxy's trouble does not hide another's.
	if !e.mayLog(p.name + " " + string(sent)) {
		return
	}
	unsent := slices.DeleteFunc(slices.Clone(p.headers), sent.has)
	fix := "run headgate wire again, and add these headers with --send-header"
	if _, err := p.Headers(); err != nil {
		fix = "run headgate wire again without --send-header and --send-headers-of, as " + err.Error()
	}
	e.options.Log.Error("a policy reads a header that Envoy does not send", "policy", p.name,
		"headers", strings.Join(unsent, ","), "sent", string(sent), "refused", refused, "fix", fix)
}
