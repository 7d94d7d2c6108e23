package identity

import (
	"crypto/sha256"
	"math"
	"sync"
	"time"
	"unsafe"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	maxCacheBytes = 64 << 20
	cacheShards   = 32
	// entryBytes is what an entry takes besides its claims.
	entryBytes = 320
)

// tokenID names a token as one verifier sees it. A hash is kept, since the token is a credential.
type tokenID struct {
	verifier uint64
	hash     [sha256.Size]byte
}

func newTokenID(verifier uint64, token string) tokenID {
	return tokenID{verifier, sha256.Sum256(unsafe.Slice(unsafe.StringData(token), len(token)))} // []byte(token) would allocate
}

// verifiedToken holds while its signer is among the issuer's keys, and until its time.
type verifiedToken struct {
	claims *Claims
	signer fingerprint
	until  time.Time
}

func (t verifiedToken) bytes() int { return entryBytes + t.claims.bytes }

// tokenCache keeps the verified tokens that were used last, within a bound on their memory.
type tokenCache struct {
	shardBytes int
	shards     [cacheShards]cacheShard
}

type cacheShard struct {
	mu     sync.Mutex
	tokens *simplelru.LRU[tokenID, verifiedToken]
	bytes  int
}

func newTokenCache(maxBytes int) *tokenCache {
	c := &tokenCache{shardBytes: maxBytes / cacheShards}
	for i := range c.shards {
		s := &c.shards[i]
		s.tokens = must(simplelru.NewLRU(math.MaxInt, func(_ tokenID, t verifiedToken) { s.bytes -= t.bytes() }))
	}
	return c
}

// must is for a constructor that fails only on a constant of ours.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (c *tokenCache) lock(id tokenID) *cacheShard {
	s := &c.shards[id.hash[0]%cacheShards]
	s.mu.Lock()
	return s
}

func (c *tokenCache) get(id tokenID) (verifiedToken, bool) {
	s := c.lock(id)
	defer s.mu.Unlock()
	return s.tokens.Get(id)
}

func (c *tokenCache) add(id tokenID, t verifiedToken) {
	s := c.lock(id)
	defer s.mu.Unlock()
	s.tokens.Remove(id) // a replaced entry would not give its bytes back
	s.tokens.Add(id, t)
	s.bytes += t.bytes()
	for s.bytes > c.shardBytes {
		s.tokens.RemoveOldest()
	}
}

func (c *tokenCache) remove(id tokenID) {
	s := c.lock(id)
	defer s.mu.Unlock()
	s.tokens.Remove(id)
}
