// Package admin is the admin port: its HTTP API, a client that merges the
// answers of several replicas, and those answers as text.
package admin

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/limiters"
)

// Each call is a POST of JSON, so that no key's value is ever in a URL.
const (
	pathExplain  = "/v1/explain"
	pathInspect  = "/v1/inspect"
	pathReset    = "/v1/reset"
	pathTop      = "/v1/top"
	pathPolicies = "/v1/policies"

	contentType = "application/json"
)

// reply is the body of every answer.
type reply[T any] struct {
	// Store names the replica's shared store. It is empty if the replica counts in memory.
	Store  string `json:"store,omitempty"`
	Result T      `json:"result,omitzero"`
	Error  string `json:"error,omitempty"`
}

// Selector is a [policy.Selector] on the wire.
type Selector struct {
	Policy string   `json:"policy"`
	Limit  string   `json:"limit,omitempty"`
	Key    []string `json:"key,omitempty"`
	// Partition is a pointer so that an empty one is an error, and never means a whole limit.
	Partition *string `json:"partition,omitempty"`
}

// Parse checks the selector, and returns it as the engine takes it.
func (s Selector) Parse() (policy.Selector, error) {
	parsed := policy.Selector{Policy: s.Policy, Limit: s.Limit, Key: s.Key}
	if slices.Contains(s.Key, "") { // most likely a shell variable that is not set
		return parsed, errors.New("a key is empty; for the requests that lack one, give the --partition that top or inspect shows")
	}
	if s.Partition == nil {
		return parsed, nil
	}
	id, err := hex.DecodeString(*s.Partition)
	switch {
	case len(s.Key) > 0:
		return parsed, errors.New("give a key or a partition, not both")
	case err != nil || len(id) != len(limiters.ID{}):
		return parsed, errors.New("a partition is 32 hexadecimal digits, as top and Envoy's access log show it")
	}
	parsed.Partition = (*limiters.ID)(id)
	return parsed, nil
}

type resetRequest struct {
	Selector
	// ClearedStores names the shared stores that other replicas have just reset.
	ClearedStores []string `json:"clearedStores,omitempty"`
}

type inspectResult struct {
	Counters []Counter `json:"counters"`
	LeftOut  []LeftOut `json:"leftOut,omitempty"`
}

type resetResult struct {
	Cleared int       `json:"cleared"`
	LeftOut []LeftOut `json:"leftOut,omitempty"`
}

// LeftOut is a limit or override that the key does not fit.
type LeftOut struct {
	Limit    string `json:"limit"`
	Override string `json:"override,omitempty"`
	Reason   string `json:"reason"`
}

func leftOutOf(l policy.LeftOut) LeftOut { return LeftOut(l) }

type topRequest struct {
	Policy string `json:"policy,omitempty"`
}

// Policy is the names in a policy that is in force.
type Policy struct {
	Name   string   `json:"name"`
	Limits []string `json:"limits"`
}

// Balance is the state of one counter.
type Balance struct {
	// Figures is nil if nothing is counted, as the store has failed.
	*Figures
	// StoreFailed says that any figures are of a replica's share, and not the shared store's.
	StoreFailed bool `json:"storeFailed,omitempty"`
}

// Figures is what a counter holds.
type Figures struct {
	Size      int64 `json:"size"`
	Used      int64 `json:"used"`
	Remaining int64 `json:"remaining"`
	// ResetSeconds is how long until every permit is free.
	ResetSeconds int64 `json:"resetSeconds"`
}

func balanceOf(b policy.Usage) Balance {
	balance := Balance{StoreFailed: b.StoreFailed}
	if !b.Uncounted {
		balance.Figures = &Figures{b.Size, b.Used, b.Remaining, wholeSeconds(b.Reset)}
	}
	return balance
}

// Counter is the balance of one limit or override in one partition.
type Counter struct {
	Limit     string   `json:"limit"`
	Override  string   `json:"override,omitempty"`
	Shadow    bool     `json:"shadow,omitempty"`
	By        []string `json:"by,omitempty"`
	Partition string   `json:"partition"`
	Balance
	// Replicas has those that decide by this counter. The client fills it in.
	Replicas []string `json:"replicas,omitempty"`
}

func counterOf(c policy.Counter) Counter {
	return Counter{
		Limit: c.Limit, Override: c.Override, Shadow: c.Shadow, By: c.By, Partition: c.Partition.String(),
		Balance: balanceOf(c.Usage),
	}
}

// Refused is a partition that has been refused lately.
type Refused struct {
	Policy    string `json:"policy"`
	Limit     string `json:"limit"`
	Override  string `json:"override,omitempty"`
	Shadow    bool   `json:"shadow,omitempty"`
	Partition string `json:"partition"`
	// Key is empty for the shared partition.
	Key      []KeyPart `json:"key,omitempty"`
	Refusals uint64    `json:"refusals"`
}

func refusedOf(r policy.Refused) Refused {
	return Refused{r.Policy, r.Limit, r.Override, r.Shadow, r.Partition.String(), convert(r.Key, keyPartOf), r.Refusals}
}

// KeyPart is one entry of `by`, and its value.
type KeyPart struct {
	Source string `json:"source"`
	Value  string `json:"value"`
}

// keyPartOf moves a clientIP's prefix length from its source to its value, where people expect it.
func keyPartOf(part policy.KeyPart) KeyPart {
	var bits, v6Bits int
	if _, err := fmt.Sscanf(part.Source, "clientIP:%d,%d", &bits, &v6Bits); err != nil {
		return KeyPart(part)
	}
	ip, _ := netip.ParseAddr(part.Value)
	if ip.Is6() {
		bits = v6Bits
	}
	if bits < ip.BitLen() {
		part.Value = netip.PrefixFrom(ip, bits).String()
	}
	return KeyPart{"clientIP", part.Value}
}

// wholeSeconds rounds up, as the headers do.
func wholeSeconds(d time.Duration) int64 {
	seconds := int64(d / time.Second)
	if d%time.Second > 0 {
		seconds++
	}
	return seconds
}

// convert never returns nil, so that an empty list is [] in JSON.
func convert[From, To any](items []From, each func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = each(item)
	}
	return converted
}
