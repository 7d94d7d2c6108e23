package limiters

import (
	"container/list"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// customIdleTime is how long a user's limiter must be idle before it is dropped.
const customIdleTime = 10 * time.Second

// customPartitions holds the limiters that users wrote, by key.
type customPartitions[K comparable] struct {
	mu     sync.Mutex
	closed bool
	byKey  map[K]*customPartition
	peak   int // the most keys that byKey has held
	// due has each key once, in the order in which they are next looked at.
	// So a sweep touches only those whose time has come.
	due list.List // of *dueKey[K]
}

type dueKey[K comparable] struct {
	key       K
	partition *customPartition // kept here too, as a key such as NaN is never found again
	at        time.Time
}

type customPartition struct {
	limiter Limiter
	calls   atomic.Int64 // in progress; it rises only under the owner's lock
}

func (p *customPartition) unpin() { p.calls.Add(-1) }

func newCustomPartitions[K comparable]() *customPartitions[K] {
	c := &customPartitions[K]{byKey: map[K]*customPartition{}}
	whileAlive(c, sweepInterval, (*customPartitions[K]).sweep)
	return c
}

// plan makes r draw on the key's limiter.
func (c *customPartitions[K]) plan(key K, create func(K) Limiter, r *request) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return ErrClosed
	}
	p := c.byKey[key]
	if p == nil {
		if p = (&customPartition{limiter: create(key)}); p.limiter == nil {
			return errors.New("limiters: a custom partition's limiter is nil")
		}
		c.byKey[key] = p
		c.peak = max(c.peak, len(c.byKey))
		c.due.PushBack(&dueKey[K]{key, p, time.Now().Add(customIdleTime)})
	}
	p.calls.Add(1)
	r.pins = append(r.pins, p)
	r.addLimiter(p.limiter)
	return nil
}

func (c *customPartitions[K]) sweep() {
	for now, more := time.Now(), true; more; {
		var idle Limiter
		if idle, more = c.visitNext(now); idle != nil {
			_ = idle.Close() // nobody is waiting for this, and it is dropped either way
		}
	}
}

// visitNext looks at the first key that is due. It returns the key's limiter if that is dropped.
func (c *customPartitions[K]) visitNext(now time.Time) (idle Limiter, visited bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	front := c.due.Front()
	if front == nil || front.Value.(*dueKey[K]).at.After(now) {
		return nil, false
	}
	next := front.Value.(*dueKey[K])
	if !next.partition.idle() {
		next.at = now.Add(customIdleTime)
		c.due.MoveToBack(front)
		return nil, true
	}
	c.due.Remove(front)
	if delete(c.byKey, next.key); c.due.Len() <= c.peak/4 {
		c.shrinkLocked()
	}
	return next.partition.limiter, true
}

// shrinkLocked replaces the map, which never gives memory back.
func (c *customPartitions[K]) shrinkLocked() {
	c.byKey, c.peak = make(map[K]*customPartition, c.due.Len()), c.due.Len()
	for e := c.due.Front(); e != nil; e = e.Next() {
		due := e.Value.(*dueKey[K])
		c.byKey[due.key] = due.partition
	}
}

func (p *customPartition) idle() bool {
	if p.calls.Load() > 0 {
		return false
	}
	idleFor, idle := p.limiter.IdleFor()
	return idle && idleFor >= customIdleTime
}

func (c *customPartitions[K]) close() (err error) {
	c.mu.Lock()
	partitions := c.byKey
	c.closed, c.byKey = true, nil
	c.due.Init()
	c.mu.Unlock()
	for _, p := range partitions {
		err = errors.Join(err, p.limiter.Close())
	}
	return err
}
