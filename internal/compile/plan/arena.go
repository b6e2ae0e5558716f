package plan

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// packArena gives each Temp buffer an offset. Two share memory only if no step needs both.
func (p *Plan) packArena() {
	touched := make([][]int, len(p.Steps))
	lastStep := make([]int, len(p.Buffers))
	for i := range p.Steps {
		for _, a := range p.Steps[i].accesses() {
			if a.Buffer != NoBuffer && p.Buffers[a.Buffer].Role == Temp && lastStep[a.Buffer] != i+1 {
				touched[i] = append(touched[i], a.Buffer)
				lastStep[a.Buffer] = i + 1
			}
		}
	}
	var space freeSpace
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
	p.ArenaBytes = space.end
}

// freeSpace is the gaps in an arena, in order.
type freeSpace struct {
	gaps []gap
	end  int
}

type gap struct{ start, end int }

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
	s.gaps = slices.Replace(s.gaps, from, to, freed)
}
