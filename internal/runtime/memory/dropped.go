package memory

import (
	"runtime"
	"sync"
	"time"
	"unsafe"
)

// A loop that drops a large result at each turn makes Go collect every few turns, and return pages to the system
// that it then faults in again. While that goes on, the results get finalizers that keep their memory for the next
// ones. A finalizer runs only when nothing points into its block, so this is as safe as freeing it.
const (
	bytesPerRound   = 64 << 20 // of results between two collections, which is also the most that is kept
	smallestDropped = bytesPerRound / mostPooled
	largestDropped  = bytesPerRound / 4

	// The caller waits for the collection, so it must be quick, and worth it.
	longestRound      = 100 * time.Millisecond
	mostObjects       = 100_000
	longestCollection = 10 * time.Millisecond
	roundsPutOff      = 16 // after one that took longer
)

// reclaimer reuses the memory of results that were never released.
type reclaimer struct {
	idle pool

	mu      sync.Mutex
	began   time.Time // this round
	given   int       // bytes in this round
	alive   int       // bytes after the last collection
	putOff  int       // rounds
	keeping bool
}

var dropped reclaimer

// get is dirtyBytes for a result.
func (r *reclaimer) get(size int) []byte {
	if size < smallestDropped || size > largestDropped || !r.count(size) {
		return dirtyBytes(size)
	}
	bytes := r.idle.take(size)
	if bytes == nil {
		bytes = dirtyBytes(size)
	}
	length := cap(bytes)
	runtime.SetFinalizer(&bytes[0], func(start *byte) { r.idle.put(unsafe.Slice(start, length)) })
	collections.allocated.Store(0) // these rounds take the place of early collections
	return bytes
}

// count adds a result to the round, and reports whether to keep its memory.
func (r *reclaimer) count(size int) bool {
	if !r.mu.TryLock() {
		return false // perhaps for a whole collection
	}
	defer r.mu.Unlock()
	if r.given += size; r.given > bytesPerRound {
		r.idle.takeAll() // a whole round had no use for these, and Go's next allocations get their pages
		r.keeping = time.Since(r.began) < longestRound && r.collect()
		r.began, r.given = time.Now(), size
	}
	return r.keeping
}

// collect runs a collection if that is cheap, and reports whether the round's results had been dropped.
func (r *reclaimer) collect() bool {
	if r.putOff > 0 {
		r.putOff--
		return false
	}
	var stats runtime.MemStats
	if !r.keeping {
		runtime.ReadMemStats(&stats)
	}
	const leastRoundsInLimit = 16
	if stats.HeapObjects > mostObjects || stats.NextGC >= never || Limit() < leastRoundsInLimit*bytesPerRound {
		return false
	}
	start, before := time.Now(), r.alive
	runtime.GC()
	runtime.Gosched() // for the finalizers
	if time.Since(start) > longestCollection {
		r.putOff = roundsPutOff
	}
	r.alive = Held()
	return r.alive-before < bytesPerRound/2
}
