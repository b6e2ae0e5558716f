package engine

import (
	"context"
	"sync"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/selection"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// body is the program of a branch, or of a loop's test or step. It runs in its caller's frame.
type body struct {
	*cpuProgram
	inputs, results []port
	inPlace         []bool    // by result: it replaces the input that it is the heir of, and has no port
	inFiles         []port    // constants that the caller has not read, by their numbers
	unpacked        []int     // the steps that multiply by a capture whose value only the run will tell
	generated       bool      // its loop has a kernel of its own, which does the work of these steps
	idle            sync.Pool // of *activation
}

// port joins one of a plan's buffers to a parameter or a result.
type port struct{ buffer, number int }

// packedAfter is the number of iterations that makes a loop worth packing its captured weights for.
const packedAfter = 4

// newBody prepares f. Its Params from firstFixed on stay the same while it is active,
// and constants has the value of each Param that never changes at all. It may overwrite the Params that
// have an entry in heirs, which is the result that may end up there.
func (b *builder) newBody(
	ctx context.Context, f *ir.Func, firstFixed int, constants []*memory.Buffer, heirs map[int]int,
) (*body, error) {
	g, count := &ir.Graph{}, len(f.Params)
	inGraph := func(nodes []*ir.Node) (copies []*ir.Node) {
		for _, n := range nodes {
			copies = append(copies, g.Nodes[n.ID])
		}
		return copies
	}
	for i, n := range f.Nodes {
		def := n.Def
		if i < count && (i >= firstFixed || constants[i] != nil) {
			def.Attrs = ir.ParamAttrs{Index: count + i} // among the constants
		}
		g.Add(ir.New(def, inGraph(n.Args())...)).Source = n.Source
	}
	for param, result := range heirs {
		g.Nodes[param].SetHeir(result)
	}
	g.Outputs = inGraph(f.Outputs)
	inner := builder{firstConstant: count, constants: constants, shared: b.shared, options: b.options}
	program, err := inner.build(ctx, g)
	if err != nil {
		return nil, err
	}
	return bodyOf(program, count), nil
}

// bodyOf finds the ports of a program whose function has so many Params.
func bodyOf(program *cpuProgram, count int) *body {
	constants := program.constants
	b := &body{cpuProgram: program, inPlace: make([]bool, len(program.outputs))}
	for _, reuse := range b.plan.Reused {
		if reuse.Output != plan.NoOutput {
			b.inPlace[reuse.Output] = true
		}
	}
	for i, buffer := range b.plan.Buffers {
		switch {
		case buffer.Role == plan.Input && buffer.Index >= count && isInFile(constants[buffer.Index-count]):
			b.inFiles = append(b.inFiles, port{i, buffer.Index - count})
		case buffer.Role == plan.Input:
			b.inputs = append(b.inputs, port{i, buffer.Index % count})
		case buffer.Role == plan.Output:
			b.results = append(b.results, port{i, buffer.Index})
		}
	}
	for i, step := range b.plan.Steps {
		weights := step.Weights()
		if weights == nil {
			continue
		}
		w := b.plan.Buffers[weights.Buffer]
		if w.Role == plan.Input && w.Index >= count && constants[w.Index-count] == nil {
			b.unpacked = append(b.unpacked, i)
		}
	}
	return b
}

// activation is a body with the memory to run in, any number of times.
type activation struct {
	*body
	ready   []run.Step
	buffers [][]byte
	arena   []byte
	runs    int
}

func (b *body) activate() (a *activation, err error) {
	a, _ = b.idle.Get().(*activation)
	if a == nil {
		a = &activation{body: b, buffers: make([][]byte, len(b.plan.Buffers))}
	}
	a.ready, a.runs = b.steps, 0
	if len(a.arena) < b.plan.ArenaBytes {
		if a.arena, err = memory.Arena(b.plan.ArenaBytes); err != nil {
			return nil, err
		}
	}
	for _, p := range b.inFiles {
		a.buffers[p.buffer] = b.constantBytes[p.number]
	}
	for i := 0; i < len(a.buffers) && err == nil; i++ {
		switch buffer := &b.plan.Buffers[i]; {
		case buffer.Role == plan.Literal:
			a.buffers[i] = buffer.Data
		case buffer.Role == plan.Temp && memory.Guarded():
			a.buffers[i], err = memory.Allocate(buffer.Bytes)
		case buffer.Role == plan.Temp:
			a.buffers[i] = a.arena[buffer.Offset:][:buffer.Bytes]
		}
	}
	return a, err
}

func (a *activation) close() {
	if len(a.arena) > mostArenaKept {
		memory.RecycleArena(a.arena)
		a.arena = nil
	}
	clear(a.buffers)
	a.ready = nil
	a.idle.Put(a)
}

// call computes results from inputs, which they must not overlap. It ignores those that are inPlace.
func (a *activation) call(f *run.Frame, inputs, results [][]byte) (err error) {
	for _, p := range a.inputs {
		a.buffers[p.buffer] = inputs[p.number]
	}
	for _, p := range a.results {
		a.buffers[p.buffer] = results[p.number]
	}
	a.runs++
	if a.runs == packedAfter && len(a.unpacked) > 0 {
		err = a.packCaptures(f)
	}
	outer := f.Buffers
	cold := f.Cold // by the outer plan's numbering
	f.Buffers, f.Cold = a.buffers, nil
	for i := 0; i < len(a.ready) && err == nil; i++ {
		if err = f.Run(a.ready[i]); err != nil {
			err = fault.Blame(err, a.plan.Steps[i].Fused[0].Source)
		}
	}
	f.Buffers, f.Cold = outer, cold
	return err
}

// packCaptures selects and prepares the products again, with their weights as constants for the rest of the loop.
func (a *activation) packCaptures(f *run.Frame) (err error) {
	known := native.Constants{Packs: &native.Packs{Brief: true}, Frame: f}
	known.Buffers = make([]*memory.Buffer, len(a.buffers))
	a.ready = lists.Clone(a.ready)
	for _, i := range a.unpacked {
		step := a.plan.Steps[i] // a copy, since other runs share the plan
		if weight := step.Weights().Buffer; known.Buffers[weight] == nil {
			known.Buffers[weight] = memory.Borrow(a.buffers[weight], nil)
		}
		step.Algorithm = selection.Algorithm(&step, a.backend.Machine(), known.Mask())
		if a.ready[i], err = a.backend.Prepare(&step, &known); err != nil {
			return err
		}
	}
	return nil
}
