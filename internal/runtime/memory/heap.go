package memory

import (
	"runtime"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"
)

// aligned returns bytes of the heap that start on a cache line.
func aligned(size int, from func(size int) []byte) []byte {
	bytes := from(Align(size))
	if Address(bytes)%Alignment != 0 { // Go does not promise it, though its size classes give it
		bytes = from(size + Alignment - 1)
	}
	start := int(-Address(bytes) % Alignment)
	return bytes[start : start+size : start+size]
}

func zeroedBytes(size int) []byte { return make([]byte, size) }

// dirtyBytes is make without the zeroing, which on one thread takes longer than most steps take to write
// their result on all. A Builder's is the only such allocation that Go exports. Nothing else sees its string.
func dirtyBytes(size int) []byte {
	var builder strings.Builder
	builder.Grow(size)
	builder.WriteByte(0) // an empty string need not point to the buffer
	return unsafe.Slice(unsafe.StringData(builder.String()), size)
}

// Go lets garbage grow as large as the live heap, all of it in fresh pages. But a heap that is mostly tensors
// has few objects, and collecting it takes less time than faulting in a few megabytes. So one is collected early.
const (
	leastGarbage          = 32 << 20
	garbagePerObject      = 2 << 10 // bytes that take some ten times as long to write as an object takes to mark
	garbagePerMicrosecond = 2 << 10 // of the last collection, for a heap whose few objects are full of pointers
)

// never is less than the collector's goal under GOGC=off, unless GOMEMLIMIT is set.
const never = 1 << 62

// pacer starts the early collections.
type pacer struct {
	allocated atomic.Int64 // in large blocks, since it last saw a collection
	putOff    atomic.Int64 // how far past leastGarbage the next look is due
	looking   atomic.Bool

	// These belong to the goroutine that is looking.
	cycles   uint32
	lastTook time.Duration
}

var collections pacer

// note counts a new block. It never waits.
func (p *pacer) note(size int) {
	if p.allocated.Add(int64(size)) >= leastGarbage+p.putOff.Load() && p.looking.CompareAndSwap(false, true) {
		go p.look()
	}
}

// look collects if that is worth its cost, and if Go has not done so lately.
func (p *pacer) look() {
	defer p.looking.Store(false)
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	worthwhile := max(int64(stats.HeapObjects)*garbagePerObject, p.lastTook.Microseconds()*garbagePerMicrosecond)
	p.putOff.Store(max(worthwhile-leastGarbage, 0))
	switch {
	case stats.NumGC != p.cycles || stats.NextGC >= never:
		p.cycles = stats.NumGC
		p.allocated.Store(0)
	case p.allocated.Load() >= worthwhile:
		p.allocated.Store(0)
		start := time.Now()
		runtime.GC()
		p.cycles, p.lastTook = stats.NumGC+1, time.Since(start)
	}
}
