package memory

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/testing/gctest"
)

func TestAllocateAligns(t *testing.T) {
	for _, size := range []int{0, 1, 9, smallestPooled - 1, smallestPooled, 1000, 5 << 20} {
		alignment := uintptr(Alignment)
		if size < smallestPooled {
			alignment = 4
		}
		if bytes, err := Allocate(size); err != nil || len(bytes) != size || size > 0 && Address(bytes)%alignment != 0 {
			t.Errorf("size %d: got %d bytes at %#x, %v", size, len(bytes), Address(bytes), err)
		}
	}
}

func TestLimits(t *testing.T) {
	if err := Check(1024, 1024); err != nil {
		t.Error(err)
	}
	err := Check(3<<20, 1536)
	if !errors.Is(err, fault.ErrMemory) || err.Error() != "needs 3.0 MiB of memory, and the limit is 1.5 KiB" {
		t.Errorf("got %v", err)
	}
	if Limit() < math.MaxInt {
		if _, err := New(Limit() + 1); !errors.Is(err, fault.ErrMemory) || Check(Limit()+1, math.MaxInt) == nil {
			t.Errorf("more than the machine has gave %v", err)
		}
	}
}

func TestLastHolderReleasesOnce(t *testing.T) {
	var calls atomic.Int32
	b := Borrow([]byte{7}, func() { calls.Add(1) })
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for i := 0; i < 1000 && b.Retain(); i++ {
				if calls.Load() != 0 || b.Bytes[0] != 7 {
					t.Error("released while held")
				}
				b.Release()
			}
		})
	}
	b.Release()
	if group.Wait(); calls.Load() != 1 {
		t.Errorf("released %d times", calls.Load())
	}
}

func TestOnlyOwnedBytesAreReused(t *testing.T) {
	const size = 12345
	owned, _ := New(size)
	address, id := Address(owned.Bytes), owned.ID()
	owned.Release()
	Borrow(make([]byte, size), nil).Release()
	if again, _ := New(size); Address(again.Bytes) != address || again.ID() == id {
		t.Error("want the same bytes under a new ID")
	}
}

func TestPoolPicksTheClosestBlock(t *testing.T) {
	for _, c := range []struct {
		anyFit     bool
		size, want int
	}{{false, 900, 1000}, {false, 1001, 1100}, {false, 2000, 0}, {true, 2000, 8000}, {true, 8001, 0}} {
		p := &pool{anyFit: c.anyFit}
		for _, size := range []int{8000, 1000, 1100} {
			p.put(make([]byte, size))
		}
		if got := p.take(c.size); cap(got) != c.want || got != nil && len(got) != c.size {
			t.Errorf("%+v: got %d of %d bytes", c, len(got), cap(got))
		}
	}
}

func TestALargerArenaReplacesTheLargest(t *testing.T) {
	p := &pool{anyFit: true, aging: true}
	for _, size := range []int{1000, 8000, 1100} {
		p.put(make([]byte, size))
	}
	if p.take(9000) != nil || p.take(2000) != nil {
		t.Error("the outgrown block is still there")
	}
}

func TestPoolKeepsFewBlocksForSizesThatVary(t *testing.T) {
	const sizes, step = 60, 64 << 10
	for name, sizeAt := range map[string]func(i int) int{
		"rising":    func(i int) int { return (i + 5) * step },
		"falling":   func(i int) int { return (sizes - i + 4) * step },
		"scattered": func(i int) int { return (i*37%sizes + 5) * step },
	} {
		p := &pool{aging: true} // so that no collection empties it
		for i := range sizes {
			bytes, err := p.get(sizeAt(i))
			if err != nil {
				t.Fatal(err)
			}
			p.put(bytes)
		}
		kept := 0
		for _, b := range p.blocks {
			kept += len(b.bytes)
		}
		if largest := (sizes + 4) * step; kept > 2*largest {
			t.Errorf("%s: keeps %d bytes for results of at most %d", name, kept, largest)
		}
	}
}

func TestResultsThatAreKeptWasteLittle(t *testing.T) {
	const large, small = 4 << 20, 1 << 20
	p, wasted := &pool{aging: true}, 0
	for range 12 {
		p.put(make([]byte, large))
		if kept := p.take(small); kept != nil {
			wasted += cap(kept) - small
		}
	}
	if wasted == 0 || wasted > mostUnused {
		t.Errorf("%d bytes are unused", wasted)
	}
}

func TestPoolIsBoundedAndEmptiesWhenIdle(t *testing.T) {
	p := &pool{}
	held := func() int {
		p.mu.Lock()
		defer p.mu.Unlock()
		return len(p.blocks)
	}
	for range 2 * mostPooled {
		p.put(make([]byte, smallestPooled))
	}
	if held() > mostPooled {
		t.Errorf("holds %d blocks", held())
	}
	if !gctest.Until(func() bool { return held() == 0 }) {
		t.Error("idle blocks stay")
	}
}

func TestGuardBypassesThePools(t *testing.T) {
	arena, _ := Arena(4096)
	RecycleArena(arena)
	own := make([]byte, 4096)
	restore := Guard(func(size int) []byte { return own[:size] })
	if got, _ := Arena(4096); Address(got) != Address(own) || !Guarded() {
		t.Error("the guard's allocator was not used")
	}
	RecycleArena(own)
	restore()
	if got, _ := Arena(4096); Address(got) == Address(own) || Guarded() {
		t.Error("the guard outlasted restore")
	}
}
