package identity

import (
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

// The CPU a second that signatures which fail may take. The three pools make a tenth of a core.
const (
	provenPool   = 20 * time.Millisecond
	strangerPool = 50 * time.Millisecond
	suspectPool  = 30 * time.Millisecond
	// suspectShare is what one network may take of the suspects' pool.
	suspectShare = 3 * time.Millisecond
	// budgetBurst is what each budget can save up. A token that cost more could not be charged.
	budgetBurst = 50 * time.Millisecond
)

const (
	// suspicionLasts is how long a bad signature counts against its network.
	suspicionLasts = 10 * time.Minute
	// maxNetworks bounds the suspects, and apart from them the proven networks, that are remembered.
	maxNetworks = 1 << 16
)

// failureBudget bounds the CPU that bad signatures take. A good signature is free, but only checking tells it from
// a bad one, so when a budget is spent, honest callers that share it are refused too. To keep them few, a client's
// network draws on one of three pools, by its record:
//
//   - suspect: it sent a bad signature lately, and has a small budget of its own as well;
//   - proven: it has sent a good signature, and is no suspect;
//   - stranger: any other.
//
// So a flood spends the suspects' pool. It reaches the strangers' only with hundreds of new networks a second,
// and the proven one only from networks that had a good token. Failures are charged afterwards, and may leave a debt.
type failureBudget struct {
	mu                         sync.Mutex
	proven, strangers, suspect *rate.Limiter
	provenNetworks             *simplelru.LRU[netip.Prefix, struct{}]
	suspectNetworks            *simplelru.LRU[netip.Prefix, *suspicion]
}

type suspicion struct {
	until time.Time
	share *rate.Limiter
}

func newFailureBudget() *failureBudget {
	return &failureBudget{
		proven:          cpuLimiter(provenPool),
		strangers:       cpuLimiter(strangerPool),
		suspect:         cpuLimiter(suspectPool),
		provenNetworks:  must(simplelru.NewLRU[netip.Prefix, struct{}](maxNetworks, nil)),
		suspectNetworks: must(simplelru.NewLRU[netip.Prefix, *suspicion](maxNetworks, nil)),
	}
}

func cpuLimiter(perSecond time.Duration) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(perSecond), int(budgetBurst))
}

// networkOf counts an IPv6 /48 as one client, since that much is handed out for the asking.
func networkOf(address netip.Addr) netip.Prefix {
	address = address.Unmap()
	network, _ := address.Prefix(min(address.BitLen(), 48)) // the bits are in range
	return network
}

// allows reports whether a signature from this network may be checked.
func (b *failureBudget) allows(from netip.Prefix) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	pool, s := b.standingLocked(from, now)
	return pool.TokensAt(now) > 0 && (s == nil || s.share.TokensAt(now) > 0)
}

func (b *failureBudget) noteFailure(from netip.Prefix, cost time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now() // read under the lock: a limiter whose time goes back credits the interval twice
	pool, s := b.standingLocked(from, now)
	if s == nil {
		s = &suspicion{share: cpuLimiter(suspectShare)}
		b.suspectNetworks.Add(from, s)
		b.provenNetworks.Remove(from)
	}
	s.until = now.Add(suspicionLasts)
	pool.ReserveN(now, int(cost))
	s.share.ReserveN(now, int(cost))
}

func (b *failureBudget) noteSuccess(from netip.Prefix) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.provenNetworks.Add(from, struct{}{})
}

func (b *failureBudget) standingLocked(from netip.Prefix, now time.Time) (pool *rate.Limiter, s *suspicion) {
	if s, ok := b.suspectNetworks.Get(from); ok && now.Before(s.until) {
		return b.suspect, s
	}
	if b.provenNetworks.Contains(from) {
		return b.proven, nil
	}
	return b.strangers, nil
}
