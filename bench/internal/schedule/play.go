package schedule

import (
	"math"
	"slices"
	"time"

	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// A Phase is tasks that may run side by side. The next phase starts when they have all ended.
type Phase struct {
	Step    string
	Threads int // that share them
	Tasks   []time.Duration
}

// An Estimate is for one call of a program.
type Estimate struct {
	Threads int
	Work    time.Duration            // of all the tasks
	Path    time.Duration            // from the start of the call to its end
	Idle    map[string]time.Duration // of all the threads, by step
}

// Busy returns the share of the threads' time that goes to tasks.
func (e Estimate) Busy() float64 { return float64(e.Work) / float64(e.Path) / float64(e.Threads) }

// barrierPerDoubling is the cost of starting a phase on two threads and waiting for both. Each doubling adds as much.
const barrierPerDoubling = time.Microsecond

// Play follows the worker pool through one of many calls in a row, so its helpers are as the call before left them.
func Play(phases []Phase, threads int) (e Estimate) {
	p := pool{idleSince: make([]time.Duration, threads), awakeAt: make([]time.Duration, threads)}
	for range 2 {
		e = Estimate{Threads: threads, Idle: map[string]time.Duration{}}
		for _, phase := range phases {
			began, work := p.now, time.Duration(0)
			p.play(phase)
			for _, task := range phase.Tasks {
				work += task
			}
			e.Work += work
			e.Path += p.now - began
			e.Idle[phase.Step] += time.Duration(threads)*(p.now-began) - work
		}
	}
	return e
}

type pool struct {
	now                time.Duration
	idleSince, awakeAt []time.Duration // by thread
	lastWoken          time.Duration
}

// wake returns when each of a phase's threads can start. Those that have parked wake one after another.
func (p *pool) wake(threads int) []time.Duration {
	ready := make([]time.Duration, threads)
	for thread := range ready {
		if thread > 0 && p.now-p.idleSince[thread] > run.SpinTime(len(p.idleSince)-1) {
			p.lastWoken = max(p.lastWoken, p.now) + run.WakeTime
			p.awakeAt[thread], p.idleSince[thread] = p.lastWoken, p.lastWoken
		}
		ready[thread] = max(p.now, p.awakeAt[thread])
	}
	return ready
}

// play has each thread take its own range, and then steal from the following ones.
// A thief must pack the operands again, so its first task there takes at least as long as the range's first did.
func (p *pool) play(phase Phase) {
	threads, tasks := phase.Threads, phase.Tasks
	first := func(thread int) int { return run.FirstChunk(thread, threads, len(tasks)) }
	clocks, next, from := p.wake(threads), make([]int, threads), make([]int, threads)
	for thread := range threads {
		next[thread], from[thread] = first(thread), thread
	}
	for range tasks {
		thread := slices.Index(clocks, slices.Min(clocks))
		victim := from[thread]
		for next[victim] == first(victim+1) {
			victim = (victim + 1) % threads
		}
		cost := tasks[next[victim]]
		if victim != from[thread] {
			cost = max(cost, tasks[first(victim)])
		}
		next[victim]++
		from[thread] = victim
		clocks[thread] += cost
		p.idleSince[thread], p.now = clocks[thread], max(p.now, clocks[thread])
	}
	p.now += time.Duration(math.Log2(float64(threads)) * float64(barrierPerDoubling))
}
