// Package lru is a bounded cache that evicts what was used longest ago, but survives a cycle longer than itself.
package lru

import (
	"container/list"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Cache maps byte strings to values whose weights add up to at most a limit.
// It is safe from many goroutines, and shrinks when the process nears its memory limit.
//
// With one list by recency, a cycle of one key too many would miss every time. So a key that comes back after its
// eviction is protected from new ones, and yields only to another that came back sooner, as in LIRS.
type Cache[V any] struct {
	mu                   sync.Mutex
	limit                int
	entries              map[string]*entry[V]
	probation, protected segment[V]
	evicted              map[uint64]uint64 // when each was last used, by the hash of its key
	clock                uint64
	newest               atomic.Pointer[entry[V]] // using it again changes nothing, so needs no lock
	registered           sync.Once
	evictable            *memory.Cache
}

const (
	probationShare = 8    // this part of the limit is always open to new keys
	mostRemembered = 8192 // evicted keys
)

var seed = maphash.MakeSeed()

type entry[V any] struct {
	key     string
	value   V
	weight  int
	used    uint64
	segment *segment[V]
	element *list.Element
}

// segment lists entries, the most recently used first.
type segment[V any] struct {
	list.List
	weight int
}

// oldest returns nil if there is none.
func (s *segment[V]) oldest() *entry[V] {
	if s.Len() == 0 {
		return nil
	}
	return s.Back().Value.(*entry[V])
}

// New returns an empty cache.
func New[V any](limit int) *Cache[V] {
	return &Cache[V]{limit: limit, entries: map[string]*entry[V]{}}
}

// Get returns the value under key and marks it as used.
func (c *Cache[V]) Get(key []byte) (value V, ok bool) {
	if newest := c.newest.Load(); newest != nil && newest.key == string(key) {
		return newest.value, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	found, ok := c.entries[string(key)]
	if !ok {
		return value, false
	}
	found.segment.MoveToFront(found.element)
	c.markUsed(found)
	return found.value, true
}

func (c *Cache[V]) markUsed(e *entry[V]) {
	c.clock++
	e.used = c.clock
	c.newest.Store(e)
}

// Add stores value under key, unless the key is taken or the value alone outweighs the limit.
func (c *Cache[V]) Add(key []byte, value V, weight int) {
	c.registered.Do(func() {
		c.evictable = &memory.Cache{Shrink: c.shrink}
		c.evictable.Register()
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, taken := c.entries[string(key)]; taken || weight > c.limit {
		return
	}
	added := &entry[V]{key: string(key), value: value, weight: weight, segment: &c.probation}
	hash := maphash.Bytes(seed, key)
	if used, returns := c.evicted[hash]; returns && c.makeProtectedRoom(weight, used) {
		added.segment = &c.protected
	}
	delete(c.evicted, hash)
	for c.probation.weight+c.protected.weight > c.limit-weight {
		if c.probation.Len() > 0 {
			c.evict(c.probation.oldest())
		} else {
			c.evict(c.protected.oldest())
		}
	}
	added.element = added.segment.PushFront(added)
	added.segment.weight += weight
	c.entries[added.key] = added
	c.markUsed(added)
}

// makeProtectedRoom evicts protected entries that were not used since the given time, until weight more fits.
func (c *Cache[V]) makeProtectedRoom(weight int, since uint64) (fits bool) {
	room := c.limit - c.limit/probationShare - weight
	for c.protected.weight > room {
		oldest := c.protected.oldest()
		if oldest == nil || oldest.used > since {
			return false
		}
		c.evict(oldest)
	}
	return true
}

func (c *Cache[V]) shrink(keep func(entries int) int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for kept := keep(len(c.entries)); len(c.entries) > kept; {
		oldest := c.probation.oldest()
		if other := c.protected.oldest(); oldest == nil || other != nil && other.used < oldest.used {
			oldest = other
		}
		c.evict(oldest)
	}
}

func (c *Cache[V]) evict(e *entry[V]) {
	e.segment.Remove(e.element)
	e.segment.weight -= e.weight
	delete(c.entries, e.key)
	c.newest.CompareAndSwap(e, nil)
	c.remember(e)
}

// remember forgets any key to make room: forgetting the oldest would forget all of a long cycle.
func (c *Cache[V]) remember(e *entry[V]) {
	if c.evicted == nil {
		c.evicted = map[uint64]uint64{}
	}
	for hash := range c.evicted {
		if len(c.evicted) < mostRemembered {
			break
		}
		delete(c.evicted, hash)
	}
	c.evicted[maphash.String(seed, e.key)] = e.used
}

// Len returns the number of values held.
func (c *Cache[V]) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.entries)
}
