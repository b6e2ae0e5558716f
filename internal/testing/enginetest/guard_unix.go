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
			if err := unix.Munmap(mapping); err != nil {
				t.Error(err)
			}
		}
	}()
	page := os.Getpagesize()
	defer memory.Guard(func(size int) []byte {
		inner := (size/page + 1) * page
		mapping, err := unix.Mmap(-1, 0, inner+2*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err == nil {
			err = unix.Mprotect(mapping[page:][:inner], unix.PROT_READ|unix.PROT_WRITE)
		}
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
