package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tenon-ml/tenon"
)

// A graph runs as stages. A stage is traced from some node on, up to the first that needs to see a
// value which depends on the data, such as the input of NonZero or the condition of a Loop. It is
// compiled and called; that node is then applied to real values; and the next stage starts after it.
// Most models are one stage. All the stages of a model are traces of one function, so that they
// share its packed weights.

// stageInput says where a stage starts, and holds the values that are live there.
type stageInput struct {
	Graph, First int
	Live         liveValues
	RNG          tenon.RNG
	Run          *runID
}

// runID tells a trace which Run it is for, by its address. Traces are selected by what a
// pointer leads to, so all runs share them, as they would not if the input held the context.
type runID byte

// runs holds the contexts of the runs in progress.
type runs struct {
	lock     sync.Mutex
	contexts map[*runID]context.Context
}

func (r *runs) add(ctx context.Context, run *runID) {
	r.lock.Lock()
	defer r.lock.Unlock()
	if r.contexts == nil {
		r.contexts = map[*runID]context.Context{}
	}
	r.contexts[run] = ctx
}

func (r *runs) remove(run *runID) {
	r.lock.Lock()
	defer r.lock.Unlock()
	delete(r.contexts, run)
}

func (r *runs) contextOf(run *runID) context.Context {
	r.lock.Lock()
	defer r.lock.Unlock()
	ctx, ok := r.contexts[run]
	if !ok {
		fail("a stage was traced outside any run")
	}
	return ctx
}

// stageOutput says which node ended a stage, and holds the stage's values that are live there.
type stageOutput struct {
	End  int
	Live liveValues
}

// mostNodesInStage keeps short the parts of planning that cannot be interrupted. Published models have fewer.
const mostNodesInStage = 1 << 15

// errEndOfStage is how a node asks to be applied to real values.
var errEndOfStage = fmt.Errorf("the stage ends here: %w", tenon.ErrTraced)

func (f *frame) runStages() {
	g := f.graph
	for next := 0; next < len(g.nodes); {
		in := stageInput{Graph: g.id, First: next, Run: f.id}
		var live passing
		for slot, v := range f.slots {
			switch {
			case !f.varies(slot):
			case g.lastUse[slot] < next:
				f.slots[slot] = g.constants[slot]
			case v.kind == sequenceKind:
				// Passing a sequence that grows in a loop would take a new trace each time round.
				live.others = append(live.others, passed{Slot: slot, Kind: outsideKind})
			default:
				live.add(slot, v)
			}
		}
		in.Live = live.values()
		if f.program.random {
			in.RNG = f.draw()
		}
		if f.measured != nil {
			f.measured.add(f.ctx, f.program, in)
		}
		out := must(f.program.stage.Call(f.ctx, in))
		f.receive(out.Live)
		next = out.End
		if next < len(g.nodes) && !f.readSizes(g.nodes[next]) {
			check(f.apply(g.nodes[next]))
			next++
		}
	}
}

// firstSizeInput has the operators that, applied alone, would be compiled for each value of their last inputs.
var firstSizeInput = map[string]int{"Range": 0, "ConstantOfShape": 0, "Expand": 1, "Tile": 1}

// readSizes brings to the host, as sizes that may vary, the values that n ended a stage to see.
// It reports whether there were any. The next stage can then start with n.
func (f *frame) readSizes(n *node) (found bool) {
	first, ok := firstSizeInput[n.op]
	if !ok {
		return false
	}
	for _, slot := range n.inputs[first:] {
		if !f.varies(slot) {
			continue
		}
		if v := f.slots[slot]; v.kind == tensorKind && v.host == nil && fitsHost(v.shape()) {
			ints := mapped(f.int64s(v), integerThatMayVary)
			f.slots[slot], found = &value{host: &host{v.tensor.DType(), v.tensor.Rank() == 0, ints}}, true
		}
	}
	return found
}

// traceStage fails by a panic, which passes through Call to the caller of runStages.
func (p *Program) traceStage(in stageInput) stageOutput {
	g := p.graphs[in.Graph]
	ctx := p.runs.contextOf(in.Run)
	f := (&evaluation{mode: tracing, program: p, ctx: ctx, rng: in.RNG}).newFrame(g)
	f.receive(in.Live)
	before := slices.Clone(f.slots)
	isOutside := func(slot int) bool { return f.varies(slot) && f.slots[slot].kind == outsideKind }

	out := stageOutput{End: in.First}
	for ; out.End < min(len(g.nodes), in.First+mostNodesInStage); out.End++ {
		check(ctx.Err())
		n := g.nodes[out.End]
		if slices.ContainsFunc(n.inputs, isOutside) || slices.ContainsFunc(n.captured, isOutside) {
			break
		}
		err := f.apply(n)
		if errors.Is(err, tenon.ErrTraced) {
			break
		}
		check(err)
	}
	var live passing
	for slot, v := range f.slots {
		if v != before[slot] && g.lastUse[slot] >= out.End {
			live.add(slot, v)
		}
	}
	out.Live = live.values()
	return out
}
