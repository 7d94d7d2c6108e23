// Package limiters limits how often, or how many at once, something may be used.
// It follows .NET's System.Threading.RateLimiting.
//
// There are five algorithms: [TokenBucket], [FixedWindow], [SlidingWindow],
// [Concurrency] and [Quota]. Pick the entry point by how many counters you need:
//
//   - [New] makes one limiter.
//   - [NewPartitioned] keeps a limiter for each key, and drops the idle ones.
//   - [Chain] and [ChainPartitioned] charge several limiters, or none of them.
//   - [Gate] decides any set of [Claim] values at once. The others are built on it.
//
// A refusal is a [Lease] that is not granted, never an error. A decision that
// does not wait allocates nothing and starts no goroutine or timer. Every
// limiter is safe for concurrent use, and follows the clock of testing/synctest.
package limiters
