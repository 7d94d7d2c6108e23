package server

import (
	"errors"
	"strings"

	"headgate.dev/headgate/limiters"
	"headgate.dev/headgate/limiters/valkey"
)

// Stores tells a source how counting is going.
type Stores struct {
	memory *limiters.Memory
	shared *valkey.Store
}

// InMemory reports whether there is no shared store, so that counts end with the process.
func (s Stores) InMemory() bool { return s.shared == nil }

// Err returns why the shared store is out of use, in plain words. It is nil if there is no such store.
func (s Stores) Err() error {
	if s.shared == nil {
		return nil
	}
	if err := s.shared.Err(); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), limiters.ErrStoreFailed.Error()+": "))
	}
	return nil
}

// Dropped returns the number of counters in memory that were dropped at the cap while in use.
func (s Stores) Dropped() uint64 { return s.memory.Dropped() }
