//go:build unix

package enginetest

import (
	"os"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// GuardPages runs test with every new buffer against an unreadable page, which is after it
// or else before it. A kernel that strays ends the process. No tensor may outlive the call.
func GuardPages(t testing.TB, after bool, test func()) {
	t.Helper()
	var mu sync.Mutex
	var mappings [][]byte
	defer func() {
		for _, mapping := range mappings {
			if err := fenced.put(mapping); err != nil {
				t.Error(err)
			}
		}
	}()
	page := os.Getpagesize()
	defer memory.Guard(func(size int) []byte {
		inner := (size/page + 1) * page
		mapping, err := fenced.get(inner)
		if err != nil {
			panic(err)
		}
		mu.Lock()
		defer mu.Unlock()
		mappings = append(mappings, mapping)
		if after {
			return mapping[page+inner-size:][:size:size]
		}
		return mapping[page:][:size:size]
	})()
	test()
}

// fencedPool keeps mappings whose first and last pages are unreadable. Making them takes longer than most tests.
type fencedPool struct {
	mu    sync.Mutex
	idle  map[int][][]byte // by length
	bytes int
}

const largestKept, mostKept = 256 << 10, 64 << 20

var fenced = fencedPool{idle: map[int][][]byte{}}

// get returns a mapping with so many bytes of zeros between its two unreadable pages.
func (p *fencedPool) get(inner int) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	page := os.Getpagesize()
	length := inner + 2*page
	if idle := p.idle[length]; len(idle) > 0 {
		mapping := idle[len(idle)-1]
		p.idle[length], p.bytes = idle[:len(idle)-1], p.bytes-length
		clear(mapping[page:][:inner])
		return mapping, nil
	}
	mapping, err := unix.Mmap(-1, 0, length, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	return mapping, unix.Mprotect(mapping[page:][:inner], unix.PROT_READ|unix.PROT_WRITE)
}

func (p *fencedPool) put(mapping []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(mapping) > largestKept || p.bytes+len(mapping) > mostKept {
		return unix.Munmap(mapping)
	}
	p.idle[len(mapping)], p.bytes = append(p.idle[len(mapping)], mapping), p.bytes+len(mapping)
	return nil
}
