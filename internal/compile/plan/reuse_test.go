package plan

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// expectReuse wants each of the given inputs to become the output with its number in the map, and no other reused.
func expectReuse(t *testing.T, p *Plan, want map[int]int) {
	t.Helper()
	for _, reuse := range p.Reused {
		if output, ok := want[p.Buffers[reuse.Buffer].Index]; !ok || output != reuse.Output {
			t.Errorf("input %d becomes output %d, want %v", p.Buffers[reuse.Buffer].Index, reuse.Output, want)
		}
	}
	if len(p.Reused) != len(want) {
		t.Errorf("%d inputs are reused, want %v", len(p.Reused), want)
	}
}

func TestWhatReplacesAWritableInput(t *testing.T) {
	var in inputs
	x, y, row := in.donated(32, 32), in.floats(32, 32), in.floats(1, 32)
	replaced, twice := map[int]int{0: 0}, in.updated(x, row)
	for _, c := range []struct {
		name   string
		result *ir.Node
		steps  string
		reuse  map[int]int
	}{
		{"itself", ir.NewReshape(x, []int{1024}), "", replaced},
		{"an elementwise result", add(exp(y), x), "loop", replaced},
		{"passes over its rows", add(x, rowSums(x)), "rows", replaced},
		{"an epilogue", add(x, ir.NewDot(y, y, 0)), "matmul", replaced},
		{"not a product of it", add(x, ir.NewDot(x, y, 0)), "matmul", nil},
		{"not its transpose", add(x, transposed(x)), "loop", nil},
		{"not a part of it", exp(ir.SliceAt(x, 0, 0, 16, 1)), "loop", nil},
		{"an update", in.updated(x, row), "scatter", replaced},
		{"an update from itself", in.updated(x, ir.SliceAt(x, 0, 5, 1, 1)), "loop scatter", replaced},
		{"a chain of updates", in.updated(in.updated(x, row), row), "scatter scatter", replaced},
		{
			"a chain that is read on the way", in.updated(twice, ir.SliceAt(scan(twice), 0, 0, 1, 1)),
			"scatter cumulative scatter", replaced,
		},
		{"an update that is only read", scan(twice), "scatter cumulative", map[int]int{0: NoOutput}},
		{"not an update that is compared with it", add(transposed(x), twice), "loop scatter loop", nil},
		{"not an update of another", in.updated(y, row), "loop scatter", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := in.plan(c.result)
			expectSteps(t, p, c.steps)
			expectReuse(t, p, c.reuse)
		})
	}
}

func TestReadersComeBeforeTheStepThatOverwrites(t *testing.T) {
	var in inputs
	weights, moment := in.donated(32, 32), in.donated(32, 32)
	next := add(moment, weights)
	for _, m := range []*machine.Description{machine.Portable, vectorMachine} {
		p := in.planFor(m, add(weights, next), next, scan(weights))
		expectReuse(t, p, map[int]int{0: 0, 1: 1})
		if p.Steps[0].Kind() != "cumulative" || p.FirstOverwrite != 1 || p.ArenaBytes != 0 {
			t.Errorf("%s comes first, overwriting begins at %d, and the arena has %d bytes", p.Steps[0].Kind(),
				p.FirstOverwrite, p.ArenaBytes)
		}
	}
}

func TestOfTwoStepsThatReadOneInputOnlyTheLaterReplacesIt(t *testing.T) {
	var in inputs
	x, row := in.donated(32, 32), in.floats(1, 32)
	p := in.plan(in.updated(x, row), in.updated(x, row))
	expectSteps(t, p, "loop scatter scatter")
	expectReuse(t, p, map[int]int{0: 1})
}

func TestUpdatesOfAnIntermediateValueShareItsMemory(t *testing.T) {
	var in inputs
	x := exp(in.floats(256, 32))
	for range 3 {
		x = in.updated(x, ir.NewReshape(ir.NewReduce(ir.Add, x, 0), []int{1, 32}))
	}
	p := in.plan(x)
	expectSteps(t, p, "loop rows scatter rows scatter rows scatter")
	if p.ArenaBytes != 4*32 {
		t.Errorf("the arena has %d bytes, want one row", p.ArenaBytes)
	}
}

func TestAPlanWritesOnlyTheInputsThatItDeclares(t *testing.T) {
	random, overwrites := rand.New(rand.NewPCG(3, 4)), 0
	for range 200 {
		p := randomPlan(random)
		for i := range p.Steps {
			for _, b := range buffersOf(p.Steps[i].stores()) {
				if p.Buffers[b].Role != Input {
					continue
				}
				declared := slices.ContainsFunc(p.Reused, func(r Reuse) bool { return r.Buffer == b })
				overwrites++
				if !declared || i < p.FirstOverwrite || !p.Buffers[b].Node.Writable() {
					t.Fatalf("step %d writes input %d; overwriting begins at %d, of %v", i, p.Buffers[b].Index,
						p.FirstOverwrite, p.Reused)
				}
			}
		}
	}
	if overwrites == 0 {
		t.Error("no input was overwritten")
	}
}
