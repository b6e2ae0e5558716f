package memory

import (
	"slices"
	"sync"
	"weak"
)

// Cache holds memory that can be made again, and so gives way before an allocation is refused.
// Its owner keeps it alive.
type Cache struct {
	// Shrink evicts what was used longest ago, until keep(entries) of its entries are left.
	Shrink func(keep func(entries int) int)
}

var caches struct {
	mu   sync.Mutex
	all  []weak.Pointer[Cache]
	live int // after the last sweep
}

// Register has c give way for as long as it is alive.
func (c *Cache) Register() {
	caches.mu.Lock()
	defer caches.mu.Unlock()
	if len(caches.all) > 2*caches.live {
		caches.all = slices.DeleteFunc(caches.all, func(p weak.Pointer[Cache]) bool { return p.Value() == nil })
		caches.live = len(caches.all)
	}
	caches.all = append(caches.all, weak.Make(c))
}

// evictions are tried in turn. The newest entries go last, since they keep a model's packed weights.
var evictions = []func(entries int) int{
	func(entries int) int { return (entries + 1) / 2 },
	func(int) int { return 1 },
	func(int) int { return 0 },
	func(int) int { return 0 }, // a sync.Pool lets go of its contents only at the second collection
}

func shrinkCaches(keep func(entries int) int) {
	caches.mu.Lock()
	defer caches.mu.Unlock()
	for _, pointer := range caches.all {
		if c := pointer.Value(); c != nil {
			c.Shrink(keep)
		}
	}
}
