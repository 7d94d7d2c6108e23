package rig

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

// orderHeader carries an Order, as JSON, from the client to the backend.
const orderHeader = "X-Rig-Order"

// An Order tells the backend how to answer one request. The zero value is a prompt 200.
type Order struct {
	Hold    time.Duration // ends early if the client hangs up
	Status  int
	Headers map[string]string
	Tally   string `json:",omitempty"` // the name of a Tally to count the request in
}

// A Tally counts requests at the backend.
type Tally struct {
	// Peak is the most that were in flight at once.
	Total, InFlight, Peak int
}

func (t Tally) changed(change int) Tally {
	return Tally{Total: t.Total + max(change, 0), InFlight: t.InFlight + change, Peak: max(t.Peak, t.InFlight+change)}
}

// A Backend is the service behind Envoy. It speaks HTTP/1.
type Backend struct {
	Addr netip.AddrPort

	server http.Server

	mu      sync.Mutex
	tallies map[string]Tally
}

// StartBackend starts a Backend in this process.
func (r *Rig) StartBackend() (*Backend, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(Loopback(0)))
	if err != nil {
		return nil, err
	}
	b := &Backend{Addr: listener.Addr().(*net.TCPAddr).AddrPort(), tallies: map[string]Tally{}}
	b.server.Handler = http.HandlerFunc(b.answer)
	r.backends = append(r.backends, b)
	go b.server.Serve(listener) //nolint:errcheck // it returns when the rig closes it
	return b, nil
}

// Tally counts the requests whose Order gave this name, or none if it is empty.
func (b *Backend) Tally(name string) Tally {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.tallies[name]
}

// InFlight returns how many requests that name no tally the backend is working on.
func (b *Backend) InFlight() int { return b.Tally("").InFlight }

// Peak returns the most such requests that it has worked on at once.
func (b *Backend) Peak() int { return b.Tally("").Peak }

func (b *Backend) count(name string, change int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tallies[name] = b.tallies[name].changed(change)
}

func (b *Backend) answer(w http.ResponseWriter, r *http.Request) {
	var order Order
	if encoded := r.Header.Get(orderHeader); encoded != "" {
		if err := json.Unmarshal([]byte(encoded), &order); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
	}
	b.count(order.Tally, 1)
	defer b.count(order.Tally, -1)
	select {
	case <-time.After(order.Hold):
	case <-r.Context().Done():
	}
	for name, value := range order.Headers {
		w.Header().Set(name, value)
	}
	if order.Status != 0 {
		w.WriteHeader(order.Status)
	}
	fmt.Fprintln(w, "Hello from the backend.")
}
