package server

import (
	"headgate.dev/headgate/limiters"
	"headgate.dev/headgate/limiters/valkey"
)

// Stores tells a source how counting is going.
type Stores struct {
	memory *limiters.Memory
	shared *valkey.Store
}

// Err returns why the shared store is out of use. It is nil if there is none.
func (s Stores) Err() error {
	if s.shared == nil {
		return nil
	}
	return s.shared.Err()
}

// Dropped returns the number of counters in memory that were dropped at the cap while in use.
func (s Stores) Dropped() uint64 { return s.memory.Dropped() }
