package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
)

// schedule hands out steps in their own order, as far as they are not held back. It
// keeps every write of a buffer in its place among that buffer's other uses, and the effects in their order.
type schedule struct {
	touched   [][]int // by step: the buffers that it uses, once each
	written   [][]int // and those of them that it writes
	followers [][]int
	awaited   []int // by step: how many must still come before it
	ready     []int // in falling order
}

func newSchedule(p *Plan) *schedule {
	count := len(p.Steps)
	s := &schedule{
		touched: make([][]int, count), written: make([][]int, count), followers: make([][]int, count),
		awaited: make([]int, count),
	}
	writers, readers := make([][]int, len(p.Buffers)), make([][]int, len(p.Buffers)) // the latest, and those since
	var lastEffect []int
	for i := range p.Steps {
		if p.Steps[i].Node.HasEffects() {
			s.follow(i, lastEffect)
			lastEffect = []int{i}
		}
		s.touched[i] = buffersOf(p.Steps[i].accesses())
		s.written[i] = buffersOf(p.Steps[i].stores())
		for _, b := range s.touched[i] {
			s.follow(i, writers[b])
			if slices.Contains(s.written[i], b) {
				s.follow(i, readers[b])
				writers[b], readers[b] = []int{i}, nil
			} else {
				readers[b] = append(readers[b], i)
			}
		}
		if s.awaited[i] == 0 {
			s.ready = append(s.ready, i)
		}
	}
	slices.Reverse(s.ready)
	return s
}

func buffersOf(accesses []*Access) []int {
	buffers := make([]int, 0, len(accesses))
	for _, a := range accesses {
		if a.Buffer != NoBuffer {
			buffers = append(buffers, a.Buffer)
		}
	}
	slices.Sort(buffers)
	return slices.Compact(buffers)
}

func (s *schedule) follow(step int, earlier []int) {
	for _, i := range earlier {
		s.followers[i] = append(s.followers[i], step)
		s.awaited[step]++
	}
}

// next returns the earliest step that waits for no other.
func (s *schedule) next() (step int, ok bool) {
	if len(s.ready) == 0 {
		return 0, false
	}
	step, s.ready = s.ready[len(s.ready)-1], s.ready[:len(s.ready)-1]
	return step, true
}

// finish notes that a step from next has its place.
func (s *schedule) finish(step int) {
	for _, follower := range s.followers[step] {
		s.awaited[follower]--
		if s.awaited[follower] == 0 {
			at, _ := slices.BinarySearchFunc(s.ready, follower, func(a, b int) int { return b - a })
			s.ready = lists.Insert(s.ready, at, follower)
		}
	}
}
