package memory

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// SparseSize is the size from which Zeros is worth its system calls.
const SparseSize = 1 << 20

// Zeros is New for zeros. Where the system allows it, a page takes no memory until it is written, so a cache
// that is filled bit by bit costs what it holds. It lies outside the heap, or garbage could grow as large as it.
// It counts towards Limit in full, since nothing could refuse a later write.
func Zeros(size int) (*Buffer, error) {
	if !Guarded() && Check(size, 0) == nil {
		if bytes, unmap := mapZeros(size); bytes != nil {
			b := &Buffer{Bytes: bytes, pages: newPages(size, unmap)}
			b.holders.Store(1)
			if err := Charge(&b.pages.mark, size); err != nil {
				b.Release()
				return nil, err
			}
			return b, nil
		}
	}
	b, err := New(size)
	if err == nil {
		clearSparsely(b.Bytes)
	}
	return b, err
}

// pages is a mapping, which lasts until free is called or no buffer has it.
type pages struct {
	mark  byte // for the ledger
	unmap func()
}

func (p *pages) free() {
	p.unmap()
	held.forget(&p.mark)
}

// The collector does not see these bytes, so it is started when they have grown by this much, and by half.
const leastGrowth = 512 << 20

var mappedBytes, mappedAtCollection atomic.Int64

func newPages(size int, unmap func()) *pages {
	p := &pages{unmap: sync.OnceFunc(func() {
		unmap()
		if left := mappedBytes.Add(-int64(size)); left < mappedAtCollection.Load() {
			mappedAtCollection.Store(left)
		}
	})}
	runtime.AddCleanup(p, func(unmap func()) { unmap() }, p.unmap)
	if now, then := mappedBytes.Add(int64(size)), mappedAtCollection.Load(); now-then > max(leastGrowth, then/2) {
		mappedAtCollection.Store(now)
		runtime.GC()
	}
	return p
}
