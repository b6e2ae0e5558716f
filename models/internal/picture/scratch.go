package picture

import (
	"bytes"
	"sync"
)

// scratch is the memory for one image. Reusing it keeps a run of photos from doubling the heap with garbage.
type scratch struct {
	file    bytes.Buffer
	buffers [][]byte
	taken   int
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func newScratch() *scratch { return scratches.Get().(*scratch) }

func (s *scratch) release() {
	s.file.Reset()
	s.taken = 0
	scratches.Put(s)
}

// take returns bytes of any value.
func (s *scratch) take(size int) []byte {
	if s.taken == len(s.buffers) {
		s.buffers = append(s.buffers, nil)
	}
	buffer := &s.buffers[s.taken]
	if cap(*buffer) < size {
		*buffer = make([]byte, size)
	}
	s.taken++
	return (*buffer)[:size]
}
