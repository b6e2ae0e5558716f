package memory

import (
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"unsafe"
	"weak"

	"github.com/tenon-ml/tenon/internal/base/fault"
)

const (
	smallestCounted = 64 << 10 // zeroing such a block takes longer than counting it
	leastSwept      = 1024     // blocks
)

// ledger counts the large blocks until the collector frees them: results, weights packed or not, the arenas of
// calls in progress, and what the pools and caches keep. A call that reuses its blocks never comes here.
type ledger struct {
	mu     sync.Mutex
	blocks []counted
	bytes  int // of blocks, some of which may be gone, and of those being allocated
	alive  int // blocks after the last sweep
}

type counted struct {
	start weak.Pointer[byte]
	size  int
}

var held ledger

// Held returns the bytes in large blocks that the collector has not freed.
func Held() int {
	held.mu.Lock()
	defer held.mu.Unlock()
	held.sweep()
	return held.bytes
}

// reserve makes room for a block, which the caller then allocates and passes to add.
func (l *ledger) reserve(size int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	underLimit := func() bool { return size <= Limit()-l.bytes }
	if l.makeRoom(func() bool { return underLimit() && l.hasAddresses(size) }) {
		l.bytes += size
		return nil
	}
	if underLimit() {
		return l.errAddresses(size)
	}
	return fault.New(fault.ErrMemory, "needs %s of memory beside the %s in use, and the limit is %s",
		Format(size), Format(l.bytes), Format(Limit()))
}

// CheckUncounted refuses a slice for the caller, which the limit does not count, if the system would refuse it.
func CheckUncounted(size int) error {
	if size < smallestCounted {
		return nil
	}
	held.mu.Lock()
	defer held.mu.Unlock()
	if !held.makeRoom(func() bool { return held.hasAddresses(size) }) {
		return held.errAddresses(size)
	}
	return nil
}

func (l *ledger) errAddresses(size int) error {
	return fault.New(fault.ErrMemory, "needs %s of memory beside the %s in use, which passes the process's limit "+
		"on address space or data (ulimit -v, -d)", Format(size), Format(l.bytes))
}

// makeRoom frees garbage, pools and then caches until fits holds, and reports whether it does.
func (l *ledger) makeRoom(fits func() bool) bool {
	if fits() {
		return true
	}
	l.sweep()
	if fits() {
		return true
	}
	l.collect()
	for _, keep := range evictions {
		if fits() {
			return true
		}
		shrinkCaches(keep)
		l.collect()
	}
	return fits()
}

func (l *ledger) collect() {
	ShedIdle()
	debug.FreeOSMemory()
	l.sweep()
}

// hasAddresses reports whether a block can be had without Go ending the process. The heap never gives
// addresses back, so its idle part may serve, with a margin for the blocks that break it up.
func (l *ledger) hasAddresses(size int) bool {
	if canMap(size) {
		return true
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return uint64(size)+uint64(min(size, l.bytes)) <= stats.HeapIdle
}

// Charge counts so many bytes for as long as owner, whose parts they are, is alive. A small size is never refused.
func Charge[T any](owner *T, size int) error {
	if size >= smallestCounted {
		if err := held.reserve(size); err != nil {
			return err
		}
	} else {
		held.mu.Lock()
		held.bytes += size
		held.mu.Unlock()
	}
	held.addUntil((*byte)(unsafe.Pointer(owner)), size)
	return nil
}

func (l *ledger) add(block []byte) { l.addUntil(&block[0], len(block)) }

// addUntil counts bytes for as long as the object that mark lies in is alive.
func (l *ledger) addUntil(mark *byte, size int) {
	entry := counted{weak.Make(mark), size}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.blocks) > 2*l.alive+leastSwept {
		l.sweep()
	}
	l.blocks = append(l.blocks, entry)
}

// forget stops counting the bytes of a mark that is still alive.
func (l *ledger) forget(mark *byte) {
	start := weak.Make(mark)
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.blocks, func(b counted) bool { return b.start == start }); i >= 0 {
		l.bytes -= l.blocks[i].size
		l.blocks = slices.Delete(l.blocks, i, i+1)
	}
}

func (l *ledger) sweep() {
	l.blocks = slices.DeleteFunc(l.blocks, func(b counted) bool {
		gone := b.start.Value() == nil
		if gone {
			l.bytes -= b.size
		}
		return gone
	})
	l.alive = len(l.blocks)
}
