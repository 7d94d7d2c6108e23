package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Envoy ends a request that has been idle for five minutes, as one that waits in a queue is.
const maxTimeout = 5 * time.Minute

// A Check says how the gateway asks Headgate about a request. Every platform has these options.
type Check struct {
	// Timeout bounds a check, and so a wait in a queue.
	Timeout time.Duration
	// FailClosed refuses requests while Headgate cannot be reached.
	FailClosed bool
}

func (c Check) validate() error {
	if c.Timeout < time.Millisecond || c.Timeout > maxTimeout {
		return fmt.Errorf("--timeout %s: must be from 1ms to %s", c.Timeout, maxTimeout)
	}
	return nil
}

// A Link is the filter, the access log and the clusters through which an Envoy talks to Headgate.
type Link struct {
	Check
	// Headgate lists the replicas. A DNS name stands for all of its addresses.
	Headgate []Address
	Headers  Headers
	// Metadata names namespaces of request metadata to forward, beyond those of authentication.
	Metadata []string
	// RenewEvery is the time between the log entries of a request that has not ended; 0 for none.
	RenewEvery time.Duration
	// ResponseHeaders and ResponseTrailers are logged for final costs.
	ResponseHeaders, ResponseTrailers []string
}

func (l Link) validate() error {
	_, err := l.Headers.Names()
	errs := []error{err}
	if len(l.Headgate) == 0 {
		errs = append(errs, errors.New("--address: name at least one"))
	}
	if l.RenewEvery != 0 && l.RenewEvery < time.Millisecond {
		errs = append(errs, fmt.Errorf("--renew-every %s: must be 0, or at least 1ms", l.RenewEvery))
	}
	return errors.Join(append(errs,
		l.Check.validate(),
		validateEach("--metadata", l.Metadata, isMetadataNamespace, "a namespace such as envoy.filters.http.lua"),
		validateEach("--response-header", l.ResponseHeaders, httpguts.ValidHeaderFieldName, "a header's name"),
		validateEach("--response-trailer", l.ResponseTrailers, httpguts.ValidHeaderFieldName, "a trailer's name"),
	)...)
}

// MetadataNamespaces returns all that the filter forwards.
func (l Link) MetadataNamespaces() []string {
	namespaces := append([]string{"envoy.filters.http.ext_authz", "envoy.filters.http.jwt_authn"}, l.Metadata...)
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// Checks returns the cluster that the filter calls.
func (l Link) Checks() Cluster { return Cluster{"headgate-checks", l.Headgate} }

// Logs returns the cluster that receives the access log.
func (l Link) Logs() Cluster { return Cluster{"headgate-logs", l.Headgate} }

// Policies names policies as NAMESPACE/NAME, or as NAME in the root namespace.
type Policies []string

func (p Policies) validate() error {
	return validateEach("--policy", p, isPolicyName, "NAMESPACE/NAME, in lower case")
}

// context returns the context extensions that ask for the policies.
func (p Policies) context() map[string]string {
	if len(p) == 0 {
		return map[string]string{}
	}
	return map[string]string{"policy": strings.Join(p, ",")}
}

func validateEach(flag string, values []string, valid func(string) bool, want string) error {
	var errs []error
	for _, value := range values {
		if !valid(value) {
			errs = append(errs, fmt.Errorf("%s %q: want %s", flag, value, want))
		}
	}
	return errors.Join(errs...)
}

func isPolicyName(text string) bool {
	if namespace, name, qualified := strings.Cut(text, "/"); qualified {
		return isNamespace(namespace) && isObjectName(name)
	}
	return isObjectName(text)
}

func isNamespace(text string) bool { return validation.IsDNS1123Label(text) == nil }

func isObjectName(text string) bool { return validation.IsDNS1123Subdomain(text) == nil }

func isMetadataNamespace(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}
