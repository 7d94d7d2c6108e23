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
}

// A Backend is the service behind Envoy. It speaks HTTP/1.
type Backend struct {
	Addr netip.AddrPort

	server http.Server

	mu             sync.Mutex
	inFlight, peak int
}

// StartBackend starts a Backend in this process.
func (r *Rig) StartBackend() (*Backend, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(Loopback(0)))
	if err != nil {
		return nil, err
	}
	b := &Backend{Addr: listener.Addr().(*net.TCPAddr).AddrPort()}
	b.server.Handler = http.HandlerFunc(b.answer)
	r.backends = append(r.backends, b)
	go b.server.Serve(listener) //nolint:errcheck // it returns when the rig closes it
	return b, nil
}

// InFlight returns how many requests the backend is working on.
func (b *Backend) InFlight() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.inFlight
}

// Peak returns the most requests that it has worked on at once.
func (b *Backend) Peak() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.peak
}

func (b *Backend) count(change int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inFlight += change
	b.peak = max(b.peak, b.inFlight)
}

func (b *Backend) answer(w http.ResponseWriter, r *http.Request) {
	b.count(1)
	defer b.count(-1)
	var order Order
	if encoded := r.Header.Get(orderHeader); encoded != "" {
		if err := json.Unmarshal([]byte(encoded), &order); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
	}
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
