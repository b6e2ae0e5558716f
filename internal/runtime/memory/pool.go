package memory

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Alignment is a cache line, and the widest vector.
const Alignment = 64

// Align rounds size up to a multiple of Alignment.
func Align(size int) int { return (size + Alignment - 1) &^ (Alignment - 1) }

// Allocate returns zeroed, aligned bytes, or ErrMemory if they would take the process past Limit.
func Allocate(size int) ([]byte, error) { return allocate(size, zeroedBytes) }

func allocate(size int, from func(size int) []byte) ([]byte, error) {
	if err := Check(size, 0); err != nil {
		return nil, err
	}
	if guarded := guard.Load(); guarded != nil {
		return (*guarded)(size), nil
	}
	if size < smallestPooled {
		return BytesOf(make([]uint64, (size+7)/8))[:size], nil
	}
	if size < smallestCounted {
		return aligned(size, from), nil
	}
	if err := held.reserve(size); err != nil {
		return nil, err
	}
	bytes := aligned(size, from)
	held.add(bytes)
	adviseHugePages(bytes)
	collections.note(size)
	return bytes, nil
}

var guard atomic.Pointer[func(size int) []byte]

// Guard is for tests. Until restore is called, every buffer, even one that would
// lie in an arena, is a block of its own from allocate.
func Guard(allocate func(size int) []byte) (restore func()) {
	guard.Store(&allocate)
	return func() { guard.Store(nil) }
}

// Guarded reports whether Guard is in force.
func Guarded() bool { return guard.Load() != nil }

const (
	smallestPooled = 256     // below this the Go allocator is as quick as a pool
	mostPooled     = 128     // blocks in one pool
	idleCycles     = 4       // collections that a block may sit through unused
	mostRoom       = 1 << 20 // bytes past those asked for
)

// When results vary in size, a few large blocks serve them all, or the pool would keep one of every size.
// The caller may keep such a result for good, so the unused part is bounded.
const (
	mostOversize = 16       // times the size asked for
	mostUnused   = 16 << 20 // bytes in all the oversized blocks that were taken since the last collection
)

// pool keeps released blocks, since fresh ones are not in the cache and may cost page faults.
type pool struct {
	mu     sync.Mutex
	blocks []block // oldest first
	anyFit bool    // a block may serve a far smaller request, since it soon comes back
	unused int     // bytes in oversized blocks that have not come back
	aging  bool
}

type block struct {
	bytes []byte
	idle  int
}

var (
	results   = &pool{}
	arenas    = &pool{anyFit: true}
	scratches = &pool{anyFit: true}
	paddings  = &pool{anyFit: true}
)

// Arena returns aligned bytes of unspecified contents for the intermediate values of one call.
func Arena(size int) ([]byte, error) { return arenas.get(size) }

// RecycleArena takes back what Arena gave.
func RecycleArena(arena []byte) { arenas.put(arena) }

// Padded is Arena for the padded copies of one call's arguments, which would otherwise take a far larger arena's block.
func Padded(size int) ([]byte, error) { return paddings.get(size) }

// RecyclePadded takes back what Padded gave.
func RecyclePadded(padded []byte) { paddings.put(padded) }

// Scratch returns aligned bytes of unspecified contents for one thread.
func Scratch(size int) ([]byte, error) { return scratches.get(max(size, smallestPooled)) }

// RecycleScratch takes back what Scratch gave.
func RecycleScratch(scratch []byte) { scratches.put(scratch) }

func (p *pool) get(size int) ([]byte, error) {
	if bytes := p.take(size); bytes != nil {
		return bytes, nil
	}
	if p.anyFit && isPooled(size) {
		// Pages cost nothing until they are touched, and with room to grow a larger request touches only the new ones.
		if roomy := min(4*size, size+mostRoom); size < math.MaxInt/4 && Check(roomy, 0) == nil {
			if bytes, err := allocate(roomy, dirtyBytes); err == nil {
				return bytes[:size], nil
			}
		}
	}
	return allocate(size, dirtyBytes)
}

func isPooled(size int) bool { return size >= smallestPooled && !Guarded() }

// take returns an idle block, or nil.
func (p *pool) take(size int) []byte {
	if !isPooled(size) {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	best := -1
	for i, b := range p.blocks {
		if p.fits(len(b.bytes), size) && (best < 0 || len(b.bytes) <= len(p.blocks[best].bytes)) {
			best = i
		}
	}
	if best < 0 {
		p.dropOutgrown(size)
		return nil
	}
	bytes := p.blocks[best].bytes
	p.blocks = slices.Delete(p.blocks, best, best+1)
	p.unused += excess(len(bytes), size)
	return bytes[:size]
}

// dropOutgrown gives up the largest block whose place a new one of a size will take. The smaller ones have other uses.
func (p *pool) dropOutgrown(size int) {
	largest := -1
	for i, b := range p.blocks {
		if p.outgrows(len(b.bytes), size) && (largest < 0 || len(b.bytes) > len(p.blocks[largest].bytes)) {
			largest = i
		}
	}
	if largest >= 0 {
		discard(p.blocks[largest].bytes)
		p.blocks = slices.Delete(p.blocks, largest, largest+1)
	}
}

// excess returns the unused bytes of an oversized block, and 0 for a close fit.
func excess(blockSize, size int) int {
	if blockSize-size <= size/4 {
		return 0
	}
	return blockSize - size
}

func (p *pool) fits(blockSize, size int) bool {
	unused := excess(blockSize, size)
	switch {
	case blockSize < size:
		return false
	case p.anyFit || unused == 0:
		return true
	}
	return size >= smallestCounted && blockSize/mostOversize <= size && unused <= mostUnused-p.unused
}

// outgrows reports whether a new block of a size can serve the requests that an idle one did.
func (p *pool) outgrows(blockSize, size int) bool {
	return p.anyFit || blockSize >= smallestCounted && blockSize < size && excess(size, blockSize) == 0
}

func (p *pool) put(bytes []byte) {
	if !isPooled(len(bytes)) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unused = max(p.unused-excess(cap(bytes), len(bytes)), 0)
	if len(p.blocks) == mostPooled {
		p.blocks = slices.Delete(p.blocks, 0, 1)
	}
	p.blocks = append(p.blocks, block{bytes: bytes[:cap(bytes)]})
	if !p.aging {
		p.ageAfterCollection()
	}
}

// ShedIdle empties the pools, and gives the pages of their large blocks back at once.
func ShedIdle() {
	for _, p := range []*pool{results, arenas, scratches, paddings, &dropped.idle} {
		for _, b := range p.takeAll() {
			discard(b.bytes)
		}
	}
}

func (p *pool) takeAll() []block {
	p.mu.Lock()
	defer p.mu.Unlock()
	blocks := p.blocks
	p.blocks = nil
	return blocks
}

// ageAfterCollection uses an unreachable object's cleanup as notice of the next collection.
func (p *pool) ageAfterCollection() {
	p.aging = true
	runtime.AddCleanup(new(*byte), (*pool).age, p)
}

func (p *pool) age() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.blocks {
		p.blocks[i].idle++
	}
	p.blocks = slices.DeleteFunc(p.blocks, func(b block) bool { return b.idle > idleCycles })
	p.unused = 0 // some never come back
	p.aging = false
	if len(p.blocks) > 0 {
		p.ageAfterCollection()
	}
}
