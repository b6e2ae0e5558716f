package memory

import (
	"runtime"
	"testing"
	"time"
)

func TestOnlyResultsThatNothingPointsIntoAreReused(t *testing.T) {
	r := &reclaimer{keeping: true}
	const size = smallestDropped
	end := r.get(size)[size-1:]
	gone := Address(r.get(size))

	var reused []byte
	for deadline := time.Now().Add(time.Minute); reused == nil && time.Now().Before(deadline); {
		runtime.GC()
		reused = r.idle.take(size)
	}
	if Address(reused) != gone || len(reused) != size {
		t.Errorf("got %d bytes at %#x, want %d at %#x", len(reused), Address(reused), size, gone)
	}
	runtime.GC()
	if r.idle.take(size) != nil {
		t.Error("a block came back while its last byte was in use")
	}
	runtime.KeepAlive(end)
}

func TestResultsThatStayAliveAreNotKept(t *testing.T) {
	var r reclaimer
	var alive [][]byte
	for range bytesPerRound / largestDropped {
		bytes, err := allocate(largestDropped, dirtyBytes)
		if err != nil {
			t.Fatal(err)
		}
		alive = append(alive, bytes)
	}
	if r.collect() {
		t.Error("a round of live results counts as dropped")
	}
	runtime.KeepAlive(alive)
	if r.putOff = 0; !r.collect() {
		t.Error("a round of dropped results counts as alive")
	}
}
