package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"headgate.dev/headgate/internal/policy"
)

// maxHeaderList keeps the list within HTTP/2's table of 4096 bytes, so that Envoy sends it once a connection and not with each check.
const maxHeaderList = 2048

// ownHeaders are read whatever the policies say: to answer a gRPC caller in kind, and to find the client.
var ownHeaders = []string{"content-type", "x-forwarded-for"}

// Headers narrows the request headers that Envoy sends with a check. The zero value leaves it sending all.
type Headers struct {
	Named []string
	// ReadBy adds those that these policies read.
	ReadBy []*policy.Policy
}

// Names returns the only headers to send, or nil for all.
func (h Headers) Names() ([]string, error) {
	if len(h.Named)+len(h.ReadBy) == 0 {
		return nil, nil
	}
	names := slices.Clone(ownHeaders)
	for _, name := range h.Named {
		names = append(names, strings.ToLower(name))
	}
	errs := []error{validateEach("--send-header", h.Named, isSendable, "one header's name")}
	for _, p := range h.ReadBy {
		read, err := p.Headers()
		if names = append(names, read...); err != nil {
			errs = append(errs, fmt.Errorf("--send-headers-of: %w; leave this flag out, or name each header in the expression", err))
		}
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(strings.Join(names, ",")) > maxHeaderList {
		errs = append(errs, fmt.Errorf("the names of the %d headers to send take more than %d bytes; leave out --send-header and --send-headers-of, to send all",
			len(names), maxHeaderList))
	}
	return names, errors.Join(errs...)
}

// isSendable refuses what is surely meant as a pattern, though HTTP allows it in a name.
func isSendable(name string) bool { return policy.IsHeaderName(name) && !strings.HasSuffix(name, "*") }

// headerList returns the entry of initial_metadata that tells Headgate the names. Envoy reads its value as a format.
func headerList(names []string) map[string]string {
	return map[string]string{"key": policy.HeaderListKey, "value": strings.ReplaceAll(strings.Join(names, ","), "%", "%%")}
}
