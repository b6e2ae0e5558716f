package memory

import (
	"sync"
	"weak"
)

// Slab lays blocks that live and die together, such as a model's packed weights, side by side in huge
// pages. Streaming through small pages costs a third of the bandwidth in a virtual machine. They lie
// outside the heap, or garbage could grow as large as they are. The zero Slab is ready for use.
type Slab struct {
	mu      sync.Mutex
	current weak.Pointer[chunk]
	given   int
}

// chunk is one mapping, which lasts as long as any of its blocks.
type chunk struct {
	mark byte // for the ledger
	free []byte
	*pages
}

// Block is memory that stays valid for as long as the Block is reachable.
type Block struct {
	Bytes []byte
	chunk *chunk
}

const (
	hugePage     = 2 << 20
	largestChunk = 64 << 20
)

// Allocate is like the function of that name.
// A slab's first blocks come from the heap, so that a small model stays small.
func (s *Slab) Allocate(size int) (Block, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := Check(size, 0); err != nil {
		return Block{}, err
	}
	c := s.current.Value()
	s.given = min(s.given+min(size, largestChunk), largestChunk)
	if c == nil || len(c.free) < size {
		c = s.newChunk(size)
	}
	if c == nil {
		bytes, err := Allocate(size)
		return Block{Bytes: bytes}, err
	}
	if err := held.reserve(size); err != nil {
		return Block{}, err
	}
	held.addUntil(&c.mark, size)
	block := Block{c.free[:size:size], c}
	c.free = c.free[min(Align(size), len(c.free)):]
	return block, nil
}

// newChunk returns nil where the heap must serve.
func (s *Slab) newChunk(size int) *chunk {
	if s.given < hugePage || Guarded() {
		return nil
	}
	length := max(size, min(4*s.given, largestChunk))
	bytes, unmap := mapZeros(length + hugePage)
	if bytes == nil {
		return nil
	}
	c := &chunk{free: bytes[-Address(bytes)%hugePage:][:length], pages: newPages(length, unmap)}
	adviseHugePages(c.free)
	if s.current.Value() == nil || length > size {
		s.current = weak.Make(c)
	}
	return c
}
