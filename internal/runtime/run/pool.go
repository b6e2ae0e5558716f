package run

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync/atomic"
	"time"
)

const (
	// leastSpinTime bridges the gaps between the steps of a model.
	leastSpinTime = 200 * time.Microsecond
	// WakeTime is about how long a parked thread takes to wake. Go wakes them one after another.
	WakeTime      = 20 * time.Microsecond
	spinsPerYield = 1024
	mostOpenJobs  = 32
	mostHelpers   = 1023
)

// pool is the helpers that all callers share. They spin briefly and then park. Their numbers start at 1.
type pool struct {
	posted     atomic.Uint64 // helpers spin on it
	open       [mostOpenJobs]atomic.Pointer[job]
	processors atomic.Int32
	started    atomic.Int32
	_          [128]byte
	callers    atomic.Int32 // see register
	demand     atomic.Int32 // the helpers that they could use
	_          [128]byte
	states     [mostHelpers + 1]atomic.Uint32
	wake       [mostHelpers + 1]chan struct{}
}

// The states of a helper.
const (
	unborn = iota
	awake
	parked
)

var workers pool

// SpinTime returns how long each of so many helpers waits for work before it parks. More cost more to wake again.
func SpinTime(helpers int) time.Duration { return leastSpinTime + time.Duration(helpers-1)*WakeTime }

// post offers j to helpers, and returns the slot to clear afterwards. With no slot free the caller works alone.
func (p *pool) post(j *job) *atomic.Pointer[job] {
	for i := range p.open {
		if slot := &p.open[i]; slot.Load() == nil && slot.CompareAndSwap(nil, j) {
			if processors := int32(j.frame.processors); p.processors.Load() != processors {
				p.processors.Store(processors)
			}
			p.posted.Add(1)
			if p.callers.Load() > 1 {
				p.wakeHelpers(p.wanted())
			} else {
				p.wakeHelpers(j.helperQuota())
			}
			return slot
		}
	}
	return nil
}

// room returns how many processors the callers leave.
func (p *pool) room() int { return int(p.processors.Load() - p.callers.Load()) }

// wanted returns how many helpers all the callers together can use.
func (p *pool) wanted() int { return min(int(p.demand.Load()), p.room()) }

// wakeHelpers sees that the first so many are awake. If they are, it writes nothing.
func (p *pool) wakeHelpers(helpers int) {
	for id := 1; id <= min(helpers, mostHelpers); id++ {
		switch state := p.states[id].Load(); {
		case state == awake || !p.states[id].CompareAndSwap(state, awake):
		case state == parked:
			p.wake[id] <- struct{}{}
		default:
			p.wake[id] = make(chan struct{}, 1)
			p.started.Add(1)
			go p.help(id)
		}
	}
}

// help stays awake through steps that are too small to have a seat for it, since the next may not be.
func (p *pool) help(id int) {
	pprof.SetGoroutineLabels(context.Background()) // not those of whoever started it
	var w Worker
	for idleSince := time.Now(); ; {
		seen, worked := p.posted.Load(), false
		for i := range p.open {
			slot := &p.open[(i+id)%mostOpenJobs]
			if j := slot.Load(); j != nil && j.assist(slot, &w, id) {
				worked = true
			}
		}
		if worked {
			idleSince = time.Now()
		}
		// A helper that has no processor to itself would keep a caller waiting, and so parks at once.
		if wanted := worked || id <= p.room(); !wanted || !p.spin(seen, idleSince) {
			if cap(w.scratch) > mostScratchKept {
				w.scratch = nil
			}
			p.park(id, seen)
			idleSince = time.Now()
		}
	}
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

// spin reports whether a job was posted in time. Yielding takes the scheduler's one lock, and may
// move a helper away from its cache, so the helpers together do it only as often as one alone would.
func (p *pool) spin(seen uint64, idleSince time.Time) bool {
	helpers := int(min(p.started.Load(), p.processors.Load()-1))
	for round := 1; time.Since(idleSince) < SpinTime(helpers); round++ {
		for range spinsPerYield {
			if p.posted.Load() != seen {
				return true
			}
			pause()
		}
		if round%max(helpers, 1) == 0 {
			runtime.Gosched()
		}
	}
	return false
}

// park returns at once if a job was posted meanwhile, whose caller may have found this helper awake.
func (p *pool) park(id int, seen uint64) {
	p.states[id].Store(parked)
	if p.posted.Load() == seen || !p.states[id].CompareAndSwap(parked, awake) {
		<-p.wake[id]
	}
}
