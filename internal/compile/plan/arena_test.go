package plan

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

func TestAChainNeedsTwoBuffers(t *testing.T) {
	var in inputs
	x := in.floats(1000)
	for range 20 {
		x = scan(x)
	}
	if got, want := in.plan(x).ArenaBytes, 2*memory.Align(x.Bytes()); got != want {
		t.Errorf("the arena has %d bytes, want %d", got, want)
	}
}

func TestFreeSpaceJoinsGapsAndTakesTheSmallestThatFits(t *testing.T) {
	var space freeSpace
	for _, size := range []int{10, 20, 5, 8, 5} {
		space.take(size)
	}
	space.give(0, 10)
	space.give(35, 8)
	space.give(10, 20)
	got := []int{space.take(8), space.take(30), space.take(1)}
	space.give(48, 1)
	got = append(got, space.take(2), space.end)
	if !slices.Equal(got, []int{35, 0, 48, 48, 50}) {
		t.Errorf("the offsets and the end are %v", got)
	}
}

func TestSlotsServeTheirOwnSizeUntilRoomRunsOut(t *testing.T) {
	const unit = leastSlot
	s := slots{limit: 4 * unit}
	s.give(s.take(2*unit), 2*unit)
	got := []int{s.take(unit), s.take(2 * unit)}
	s.give(0, 2*unit)
	got = append(got, s.take(unit), s.take(unit), s.space.end)
	if !slices.Equal(got, []int{2 * unit, 0, 3 * unit, 0, 4 * unit}) {
		t.Errorf("the offsets and the end are %v", got)
	}
}

func randomPlan(random *rand.Rand) *Plan {
	var in inputs
	side := []int{16, 128}[random.IntN(2)] // the larger buffers have slots
	made := []*ir.Node{in.donated(side, side), in.donated(side, side), in.floats(side, side)}
	earlier := func() *ir.Node { return made[max(len(made)-1-random.IntN(6), 0)] }
	for range 30 {
		x, y := earlier(), earlier()
		choices := []*ir.Node{
			add(x, y), scan(x), add(transposed(x), y), ir.NewDot(x, y, 0), rowSums(x),
			in.updated(x, ir.SliceAt(y, 0, 0, 2, 1)), ir.SliceAt(scan(ir.NewConcat(0, x, y)), 0, 3, side, 1),
		}
		made = append(made, choices[random.IntN(len(choices))])
	}
	return in.plan(made[3+random.IntN(20)], made[len(made)-2], made[len(made)-1])
}

func TestBuffersShareMemoryOnlyWhenTheirLivesAreApart(t *testing.T) {
	random, shared := rand.New(rand.NewPCG(1, 2)), 0
	for range 400 {
		p := randomPlan(random)
		lives := map[int][2]int{}
		for i := range p.Steps {
			for _, b := range buffersOf(p.Steps[i].accesses()) {
				if life, begun := lives[b]; begun {
					lives[b] = [2]int{life[0], i}
				} else if p.Buffers[b].Role == Temp {
					lives[b] = [2]int{i, i}
				}
			}
		}
		for i, life := range lives {
			a := p.Buffers[i]
			if a.Offset%memory.Alignment != 0 || a.Offset+a.Bytes > p.ArenaBytes {
				t.Fatalf("%d bytes lie at %d in an arena of %d", a.Bytes, a.Offset, p.ArenaBytes)
			}
			for j, other := range lives {
				if b := p.Buffers[j]; i >= j || a.Offset >= b.Offset+b.Bytes || b.Offset >= a.Offset+a.Bytes {
					continue
				}
				shared++
				if life[0] <= other[1] && other[0] <= life[1] {
					t.Fatalf("buffers that live through steps %v and %v share memory", life, other)
				}
			}
		}
	}
	if shared == 0 {
		t.Error("no two buffers shared memory")
	}
}
