package limiters

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTableAgreesWithAMap(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		got, want := table{seed: &hashSeed{random.Uint64(), random.Uint64()}}, map[counterID]int64{}
		keys := 4 << (seed % 9)
		for step := range int64(5000) {
			id := counterID{random.Uint64N(uint64(keys)), 1}
			i, found := got.find(id)
			if used, known := want[id]; found != known || found && got.slots[i].used != used || got.count != len(want) {
				t.Fatalf("seed %d, step %d: found %t among %d, want %t among %d", seed, step, found, got.count, known, len(want))
			}
			// Turns of filling and emptying make it grow and shrink.
			switch filling := step/1000%2 == 0; {
			case found && (!filling || random.IntN(4) == 0):
				got.remove(i)
				delete(want, id)
			case !found && filling:
				if got.crowded() {
					got.resize(func(*slot) bool { return true })
				}
				got.insert(&slot{id: id, used: step, expires: 1})
				want[id] = step
			case got.sparse():
				got.resize(func(*slot) bool { return true })
			}
		}
	}
}

// Saving one claim of a request can resize the table, which drops the expired counter that another has loaded.
func TestResizeDoesNotGiveAwayALoadedLedger(t *testing.T) {
	s := shard{table: table{seed: &hashSeed{1, 2}}}
	rule := MustRule("", SlidingWindow{Limit: 9, Window: time.Second})
	take := func(now time.Duration, cost int64, keys ...byte) {
		claims := make([]Claim, len(keys))
		for i, key := range keys {
			claims[i] = Claim{Rule: rule, Partition: ID{key}, Cost: cost, Now: int64(now)}
			claims[i].hash = s.table.seed.hash(claims[i].counter())
			s.loadLocked(&claims[i])
		}
		Step(Take, claims)
		for i := range claims {
			s.saveLocked(&claims[i])
		}
	}
	take(0, 1, 0)
	for key := byte(1); !s.table.crowded(); key++ {
		take(time.Minute, 1, key)
	}
	take(time.Minute, 2, 100, 0)
	take(time.Minute, 5, 101)
	if holds := s.ledgers[(&Claim{Rule: rule}).counter()]; len(holds) != 1 || holds[0].Permits != 2 {
		t.Errorf("the ledger is %+v, want one hold of 2 permits", holds)
	}
}
