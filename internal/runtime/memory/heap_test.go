package memory

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestBlocksThatAreNotZeroedStayApart(t *testing.T) {
	var blocks [][]byte
	for size := smallestPooled; size < 4*smallestCounted; size += size/3 + 1 {
		bytes := aligned(size, dirtyBytes)
		if len(bytes) != size || cap(bytes) != size || Address(bytes)%Alignment != 0 {
			t.Fatalf("size %d: got %d of %d bytes at %#x", size, len(bytes), cap(bytes), Address(bytes))
		}
		for i := range bytes {
			bytes[i] = byte(len(blocks))
		}
		blocks = append(blocks, bytes)
		runtime.GC()
	}
	for number, bytes := range blocks {
		for i, b := range bytes {
			if b != byte(number) {
				t.Fatalf("byte %d of block %d was overwritten", i, number)
			}
		}
	}
}

func TestWhenThePacerCollects(t *testing.T) {
	const farOff = 100_000 // percent, so that Go starts no collection itself
	defer debug.SetGCPercent(debug.SetGCPercent(farOff))
	for _, c := range []struct {
		name             string
		percent, objects int
		goCollected      bool
		want             bool
	}{
		{name: "few objects", percent: farOff, want: true},
		{name: "many objects", percent: farOff, objects: 4 * leastGarbage / garbagePerObject},
		{name: "Go has just collected", percent: farOff, goCollected: true},
		{name: "GOGC=off", percent: -1},
	} {
		debug.SetGCPercent(c.percent)
		objects := make([]*[2]int64, c.objects)
		for i := range objects {
			objects[i] = new([2]int64)
		}
		runtime.GC()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		p := pacer{cycles: before.NumGC}
		if c.goCollected {
			p.cycles--
		}
		p.allocated.Store(2 * leastGarbage)
		p.look()
		runtime.ReadMemStats(&after)
		if got := after.NumGC > before.NumGC; got != c.want {
			t.Errorf("%s: collected is %v", c.name, got)
		}
		runtime.KeepAlive(objects)
	}
}
