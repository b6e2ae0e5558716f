package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A graph's own order goes down to what its first output needs before it starts on the second. In
// a backward pass that leaves every weight's gradient for last, with all their operands still alive.

const (
	fewestStepsHoisted = 8
	leastBytesHoisted  = 256 << 10 // a plan whose values all fit in this is left as it is
	mostReadersWatched = 4         // bounds the work on a buffer that many steps read
)

// hoister moves a step forward if it allocates less than its share of the buffers that it holds on to.
type hoister struct {
	*Plan
	*schedule
	users   [][]int // by buffer: the steps that touch it
	waiting []int   // by buffer: how many of those have no place yet
	placed  []bool
	order   []int
}

// hoistSteps reorders the steps if that lowers the most memory alive at once.
func (p *Plan) hoistSteps() {
	total := 0
	for b := range p.Buffers {
		total = min(total+p.tempBytes(b), leastBytesHoisted)
	}
	if len(p.Steps) < fewestStepsHoisted || total < leastBytesHoisted {
		return
	}
	h := hoister{
		Plan: p, schedule: newSchedule(p),
		users: make([][]int, len(p.Buffers)), waiting: make([]int, len(p.Buffers)), placed: make([]bool, len(p.Steps)),
	}
	for step, buffers := range h.touched {
		for _, b := range buffers {
			h.users[b], h.waiting[b] = append(h.users[b], step), h.waiting[b]+1
		}
	}
	for step := range p.Steps {
		if !h.placed[step] {
			h.placeWithFollowers(step)
		}
	}
	if !slices.IsSorted(h.order) && h.peak(h.order) < h.peak(ir.Span(0, len(p.Steps))) {
		p.Steps = ir.Pick(p.Steps, h.order)
	}
}

func (p *Plan) tempBytes(buffer int) int {
	if p.Buffers[buffer].Role != Temp {
		return 0
	}
	return p.Buffers[buffer].Bytes
}

func (h *hoister) placeWithFollowers(first int) {
	for candidates := h.place(first, nil); len(candidates) > 0; candidates = candidates[1:] {
		if step := candidates[0]; !h.placed[step] && h.awaited[step] == 0 && h.frees(step) {
			candidates = h.place(step, candidates)
		}
	}
}

// place makes step the next, and appends the steps that may now be worth hoisting.
func (h *hoister) place(step int, candidates []int) []int {
	h.placed[step], h.order = true, append(h.order, step)
	for _, follower := range h.followers[step] {
		h.awaited[follower]--
		if h.awaited[follower] == 0 {
			candidates = append(candidates, follower)
		}
	}
	for _, b := range h.touched[step] {
		h.waiting[b]--
		if h.waiting[b] <= mostReadersWatched && h.tempBytes(b) > 0 {
			candidates = append(candidates, h.users[b]...)
		}
	}
	return candidates
}

func (h *hoister) frees(step int) bool {
	gain := 0
	for _, b := range h.touched[step] {
		if isNew := h.waiting[b] == len(h.users[b]); isNew {
			gain -= h.tempBytes(b)
		} else {
			gain += h.tempBytes(b) / h.waiting[b]
		}
	}
	return gain > 0
}

// peak returns the most bytes that are alive at once with the steps in the given order.
func (h *hoister) peak(order []int) (most int) {
	alive, uses := 0, make([]int, len(h.Buffers))
	for _, step := range order {
		for _, b := range h.touched[step] {
			uses[b]++
			if uses[b] == 1 {
				alive += h.tempBytes(b)
			}
		}
		most = max(most, alive)
		for _, b := range h.touched[step] {
			if uses[b] == len(h.users[b]) {
				alive -= h.tempBytes(b)
			}
		}
	}
	return most
}
