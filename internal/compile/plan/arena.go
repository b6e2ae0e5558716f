package plan

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// packArena gives each Temp buffer an offset. Two share memory only if no step needs both.
func (p *Plan) packArena() {
	touched := make([][]int, len(p.Steps))
	lastStep := make([]int, len(p.Buffers))
	for i := range p.Steps {
		at := i
		if p.Steps[i].Twin {
			at--
		}
		for _, a := range p.Steps[i].accesses() {
			if a.Buffer != NoBuffer && p.Buffers[a.Buffer].Role == Temp && lastStep[a.Buffer] != at+1 {
				touched[at] = append(touched[at], a.Buffer)
				lastStep[a.Buffer] = at + 1
			}
		}
	}
	var tight freeSpace
	p.placeBuffers(&tight, touched, lastStep)
	p.ArenaBytes = tight.end
	if tight.end < leastSlot || tight.end > largestSlotted {
		return
	}
	kept := slots{limit: tight.end}
	p.placeBuffers(&kept, touched, lastStep)
	if kept.space.end <= tight.end+min(tight.end/2, mostSlack) {
		p.ArenaBytes = kept.space.end
		return
	}
	p.placeBuffers(&freeSpace{}, touched, lastStep)
}

type allocator interface {
	take(size int) (offset int)
	give(offset, size int)
}

// placeBuffers takes the buffers that each step touches, and the number of each one's last step, counted from 1.
func (p *Plan) placeBuffers(space allocator, touched [][]int, lastStep []int) {
	live := make([]bool, len(p.Buffers))
	for i, buffers := range touched {
		for _, b := range buffers {
			if !live[b] {
				live[b] = true
				p.Buffers[b].Offset = space.take(memory.Align(p.Buffers[b].Bytes))
			}
		}
		for _, b := range buffers {
			if lastStep[b] == i+1 {
				space.give(p.Buffers[b].Offset, memory.Align(p.Buffers[b].Bytes))
			}
		}
	}
}

const (
	leastSlot      = 32 << 10 // about the smallest buffer that several threads write
	largestSlotted = 64 << 20 // a larger arena stays in no cache
	mostSlack      = 4 << 20  // what slots may add to an arena, by breaking up its gaps
)

// slots keeps a dead buffer's place for the next one of its size, for as long as there is other room under a limit.
// Threads divide equal buffers alike, so each then writes lines that are in its own cache, not in another core's.
type slots struct {
	space freeSpace
	idle  []gap // oldest first
	limit int
}

func (s *slots) take(size int) (offset int) {
	for i, slot := range slices.Backward(s.idle) {
		if slot.end-slot.start == size {
			s.idle = slices.Delete(s.idle, i, i+1)
			return slot.start
		}
	}
	for len(s.idle) > 0 && !s.space.hasRoom(size, s.limit) {
		s.space.give(s.idle[0].start, s.idle[0].end-s.idle[0].start)
		s.idle = s.idle[1:]
	}
	return s.space.take(size)
}

func (s *slots) give(offset, size int) {
	if size < leastSlot {
		s.space.give(offset, size)
		return
	}
	s.idle = append(s.idle, gap{offset, offset + size})
}

// freeSpace is the gaps in an arena, in order.
type freeSpace struct {
	gaps []gap
	end  int
}

type gap struct{ start, end int }

// hasRoom reports whether take would leave the arena within a limit.
func (s *freeSpace) hasRoom(size, limit int) bool {
	return s.end+size <= limit || slices.ContainsFunc(s.gaps, func(g gap) bool {
		return g.start+size <= g.end || g.end == s.end && g.start+size <= limit
	})
}

// take uses the smallest gap that fits, or else grows the arena.
func (s *freeSpace) take(size int) (offset int) {
	best := -1
	for i, g := range s.gaps {
		if room := g.end - g.start; room >= size && (best < 0 || room < s.gaps[best].end-s.gaps[best].start) {
			best = i
		}
	}
	if best >= 0 {
		offset = s.gaps[best].start
		s.gaps[best].start += size
		if s.gaps[best].start == s.gaps[best].end {
			s.gaps = slices.Delete(s.gaps, best, best+1)
		}
		return offset
	}
	offset = s.end
	if last := len(s.gaps) - 1; last >= 0 && s.gaps[last].end == s.end {
		offset, s.gaps = s.gaps[last].start, s.gaps[:last]
	}
	s.end = min(offset+size, math.MaxInt/2) // far past any limit, and safe from overflow
	return offset
}

func (s *freeSpace) give(offset, size int) {
	freed := gap{offset, offset + size}
	at, _ := slices.BinarySearchFunc(s.gaps, offset, func(g gap, offset int) int { return g.start - offset })
	from, to := at, at
	if at > 0 && s.gaps[at-1].end == freed.start {
		from, freed.start = at-1, s.gaps[at-1].start
	}
	if at < len(s.gaps) && s.gaps[at].start == freed.end {
		to, freed.end = at+1, s.gaps[at].end
	}
	s.gaps = lists.Replace(s.gaps, from, to, freed)
}
