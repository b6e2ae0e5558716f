// Package lru is a bounded cache that evicts what was used longest ago.
package lru

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Cache maps byte strings to values whose weights add up to at most a limit.
// It is safe from many goroutines, and shrinks when the process nears its memory limit.
type Cache[V any] struct {
	mu            sync.Mutex
	limit, weight int
	entries       map[string]*list.Element
	recent        list.List
	newest        atomic.Pointer[entry[V]] // the front of recent: using it again changes nothing, so needs no lock
	registered    sync.Once
	evictable     *memory.Cache
}

type entry[V any] struct {
	key    string
	value  V
	weight int
}

// New returns an empty cache.
func New[V any](limit int) *Cache[V] {
	return &Cache[V]{limit: limit, entries: map[string]*list.Element{}}
}

// Get returns the value under key and marks it as used.
func (c *Cache[V]) Get(key []byte) (value V, ok bool) {
	if newest := c.newest.Load(); newest != nil && newest.key == string(key) {
		return newest.value, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	element, ok := c.entries[string(key)]
	if !ok {
		return value, false
	}
	c.recent.MoveToFront(element)
	found := element.Value.(*entry[V])
	c.newest.Store(found)
	return found.value, true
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
	added := &entry[V]{string(key), value, weight}
	c.entries[added.key] = c.recent.PushFront(added)
	c.newest.Store(added)
	for c.weight += weight; c.weight > c.limit; {
		c.evictOldest()
	}
}

func (c *Cache[V]) shrink(keep func(entries int) int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for kept := keep(len(c.entries)); len(c.entries) > kept; {
		c.evictOldest()
	}
}

func (c *Cache[V]) evictOldest() {
	oldest := c.recent.Remove(c.recent.Back()).(*entry[V])
	delete(c.entries, oldest.key)
	c.weight -= oldest.weight
	c.newest.CompareAndSwap(oldest, nil)
}

// Len returns the number of values held.
func (c *Cache[V]) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.entries)
}
