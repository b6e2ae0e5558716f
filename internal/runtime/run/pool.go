package run

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// spinTime bridges the gaps between the steps of a model, since waking a parked thread takes tens of microseconds.
	spinTime      = 200 * time.Microsecond
	spinsPerYield = 1024
	mostOpenJobs  = 32
	mostHelpers   = 4096
)

// pool is the helpers that all callers share. They spin briefly and then park.
type pool struct {
	open    [mostOpenJobs]atomic.Pointer[job]
	posted  atomic.Uint64
	parked  atomic.Int32
	wake    chan struct{}
	started atomic.Int32
	growing sync.Mutex
	_       [128]byte    // helpers spin on posted
	callers atomic.Int32 // see register
}

var workers = &pool{wake: make(chan struct{}, mostHelpers)}

// post offers j to helpers, and returns the slot to clear afterwards. With no slot free the caller works alone.
func (p *pool) post(j *job, helpers int) *atomic.Pointer[job] {
	for i := range p.open {
		if slot := &p.open[i]; slot.Load() == nil && slot.CompareAndSwap(nil, j) {
			p.posted.Add(1)
			p.wakeHelpers(min(helpers, mostHelpers))
			return slot
		}
	}
	return nil
}

func (p *pool) wakeHelpers(helpers int) {
	if int(p.started.Load()) < helpers {
		p.growing.Lock()
		for int(p.started.Load()) < helpers {
			go p.help(int(p.started.Add(1)))
		}
		p.growing.Unlock()
	}
	for range min(helpers, int(p.parked.Load())) - len(p.wake) {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

func (p *pool) help(id int) {
	pprof.SetGoroutineLabels(context.Background()) // not those of whoever started it
	var w Worker
	for {
		seen, worked := p.posted.Load(), false
		for i := range p.open {
			if visit(&p.open[(i+id)%mostOpenJobs], &w, id) {
				worked = true
			}
		}
		// A helper that found every job full is one too many, and parks at once.
		if wanted := worked || !p.anyOpen(); !wanted || !p.spin(seen) {
			if cap(w.scratch) > mostScratchKept {
				w.scratch = nil
			}
			p.park(seen)
		}
	}
}

// visit assists the job in a slot, if there is one. Its caller reuses it once it has left the slot and has no visitors.
func visit(slot *atomic.Pointer[job], w *Worker, home int) (worked bool) {
	j := slot.Load()
	if j == nil {
		return false
	}
	j.visitors.Add(1)
	defer j.visitors.Add(-1)
	return slot.Load() == j && j.assist(w, home)
}

const mostScratchKept = 2 << 20

func (p *pool) anyOpen() bool {
	for i := range p.open {
		if p.open[i].Load() != nil {
			return true
		}
	}
	return false
}

// spin reports whether a job was posted within spinTime.
func (p *pool) spin(seen uint64) bool {
	for start := time.Now(); time.Since(start) < spinTime; runtime.Gosched() {
		for range spinsPerYield {
			if p.posted.Load() != seen {
				return true
			}
			pause()
		}
	}
	return false
}

func (p *pool) park(seen uint64) {
	p.parked.Add(1)
	if p.posted.Load() == seen {
		<-p.wake
	}
	p.parked.Add(-1)
}
