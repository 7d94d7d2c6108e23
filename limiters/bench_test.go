package limiters_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"headgate.dev/headgate/limiters"
)

const benchmarkKeys = 1_000_000

// eachAlgorithm runs a benchmark under limits that it cannot reach.
func eachAlgorithm(b *testing.B, benchmark func(*testing.B, limiters.Algorithm)) {
	all := algorithms(limiters.MaxCount, hour, noQueue)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			benchmark(b, all[name])
		})
	}
}

func filled(algorithm limiters.Algorithm) *limiters.Partitioned[int] {
	l := perKey(algorithm, 0)
	for key := range benchmarkKeys {
		must(l.Acquire(key, 1))
	}
	return l
}

func BenchmarkStandalone(b *testing.B) {
	eachAlgorithm(b, func(b *testing.B, algorithm limiters.Algorithm) {
		l := must(limiters.New(algorithm))
		for b.Loop() {
			must(l.Acquire(1)).Release()
		}
	})
}

func BenchmarkOneKey(b *testing.B) {
	eachAlgorithm(b, func(b *testing.B, algorithm limiters.Algorithm) {
		l := perKey(algorithm, 0)
		for b.Loop() {
			must(l.Acquire(0, 1)).Release()
		}
	})
}

func BenchmarkOneKeyRefused(b *testing.B) {
	eachAlgorithm(b, func(b *testing.B, algorithm limiters.Algorithm) {
		l := perKey(algorithm, 0)
		must(l.Acquire(0, limiters.MaxCount))
		for b.Loop() {
			must(l.Acquire(0, 1))
		}
	})
}

func BenchmarkOneKeyParallel(b *testing.B) {
	eachAlgorithm(b, func(b *testing.B, algorithm limiters.Algorithm) {
		l := perKey(algorithm, 0)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				must(l.Acquire(0, 1)).Release()
			}
		})
	})
}

func BenchmarkMillionKeys(b *testing.B) {
	eachAlgorithm(b, func(b *testing.B, algorithm limiters.Algorithm) {
		l := filled(algorithm)
		for b.Loop() {
			must(l.Acquire(rand.IntN(benchmarkKeys), 1)).Release()
		}
	})
}

func BenchmarkMillionKeysParallel(b *testing.B) {
	eachAlgorithm(b, func(b *testing.B, algorithm limiters.Algorithm) {
		l := filled(algorithm)
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				must(l.Acquire(rand.IntN(benchmarkKeys), 1)).Release()
			}
		})
	})
}

func BenchmarkNewKeysAtTheCap(b *testing.B) {
	b.ReportAllocs()
	l := perKey(window(5, hour, noQueue), 1000)
	for key := 0; b.Loop(); key++ {
		must(l.Acquire(key, 1))
	}
}

func BenchmarkGate(b *testing.B) {
	eachAlgorithm(b, func(b *testing.B, algorithm limiters.Algorithm) {
		gate := limiters.NewGate(limiters.NewMemory(limiters.MemoryOptions{}), limiters.GateOptions{})
		claims := []limiters.Claim{claim(limiters.MustRule("", algorithm), 0, 1)}
		for b.Loop() {
			if must(gate.Wait(b.Context(), claims)); claims[0].Leased() {
				_ = gate.Refund(b.Context(), claims)
			}
		}
	})
}
