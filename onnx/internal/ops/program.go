// Package ops turns the graphs of an ONNX file into functions of tensors.
//
// To add an operator, write a function that reads its attributes and returns what it does to its
// inputs, and give it a row in table.go. It may read an input's values wherever it needs them: if
// those depend on the model's data, the graph is cut there, as stages.go describes.
package ops

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/weights"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// Program is a loaded model. What it computes never changes.
type Program struct {
	graphs []*graph       // the main one first
	slots  map[string]int // of its inputs and initializers
	random bool           // some node needs fresh random numbers
	exact  bool           // some node has quantised weights, and forbids rounding what they multiply
	stage  *tenon.Func[stageInput, stageOutput]
	whole  *whole // may be nil

	strings stringTable // those in the file
	keys    []any       // of each ZipMap

	runs    runs
	nextRNG atomic.Pointer[tenon.RNG] // for the next Apply
}

// mostEvaluatingAtLoad is how long constant nodes may evaluate their inputs, since Load has no context.
// Those that are left give the same results when they are traced.
const mostEvaluatingAtLoad = time.Second

// Load checks every node of a model. The result does not refer to m.
func Load(m *wire.Model, store *weights.Store, options []tenon.Option) (*Program, error) {
	p := &Program{slots: map[string]int{}}
	p.nextRNG.Store(new(tenon.NewRNG(rand.Uint64())))
	p.strings.id("") // so that zeros are empty strings
	l := &loader{program: p, store: store, functions: map[[3]string]*wire.Function{}, unsupported: map[string]bool{}}
	ctx, cancel := context.WithTimeout(context.Background(), mostEvaluatingAtLoad)
	defer cancel()
	l.folding = &evaluation{mode: loading, ctx: ctx, strings: &p.strings}
	main, err := l.load(m)
	if err != nil {
		return nil, err
	}
	for _, input := range m.Graph.Inputs {
		p.slots[input.Name] = main.slots[input.Name]
	}
	for _, t := range m.Graph.Initializers {
		p.slots[t.Name] = main.slots[t.Name]
	}
	if p.exact {
		options = append([]tenon.Option{tenon.Precision(tenon.F32)}, options...)
	}
	p.stage = tenon.Compile(p.traceStage, options...)
	p.whole = newWhole(p, m, options)
	return p, nil
}

// HasDefault reports whether there is an initializer of that name.
func (p *Program) HasDefault(name string) bool {
	slot, ok := p.slots[name]
	return ok && p.graphs[0].constants[slot] != nil
}

// Weight returns the initializer of that name if it holds numbers, or else the zero Tensor.
func (p *Program) Weight(name string) tenon.Tensor {
	if v := p.graphs[0].constants[p.slots[name]]; p.HasDefault(name) && !v.isStrings() {
		return v.forCaller()
	}
	return tensor{}
}

// forCaller gives a view of a constant, so that releasing the result spares the model.
func (v *value) forCaller() tensor {
	t := v.asTensor()
	if v.shared {
		return t.Cast(t.DType())
	}
	return t
}

// evaluation is what the frames of one Run, Apply or trace share.
type evaluation struct {
	mode    mode
	program *Program
	ctx     context.Context
	id      *runID    // when running
	rng     tenon.RNG // absent until it is needed
	repeats bool      // this is the one trace of a body that runs many times

	strings     *stringTable // nil until it is needed
	onlyTensors bool         // the caller takes no other outputs
	pending     []tensor     // among the outputs, and not yet evaluated

	steps    int      // of work in Go, since the last look at ctx
	recorded int      // tensors that subgraphs and sequences have added to the trace
	limit    int      // of memory, or 0 until it is needed
	reserved []tensor // stand for the slices of the node that is being applied

	measured *measurement // if set, each stage is timed before it runs
}

type mode uint8

const (
	recording mode = iota // operations are only recorded, perhaps in the caller's trace
	tracing               // as recording, but a node may end the stage instead
	running               // values are real, and each graph runs as compiled stages
	loading               // as recording, but a node may be left until the model is used
)

// Run computes the outputs that are tensors or Rows, and gives nil for the others.
// The inputs are the graph's, and any initializers to replace.
func (p *Program) Run(ctx context.Context, inputs []Input) ([]any, error) {
	return p.outputs(&evaluation{mode: running, program: p, ctx: ctx, onlyTensors: true}, inputs)
}

// RunValues computes all the outputs.
func (p *Program) RunValues(ctx context.Context, inputs []Input) ([]any, error) {
	return p.outputs(&evaluation{mode: running, program: p, ctx: ctx}, inputs)
}

// Apply records the operations that give Run's outputs.
func (p *Program) Apply(inputs []Input) ([]any, error) {
	return p.outputs(&evaluation{mode: recording, program: p, ctx: context.Background(), onlyTensors: true}, inputs)
}

func (p *Program) outputs(e *evaluation, inputs []Input) (outputs []any, err error) {
	if e.mode == running && e.measured == nil {
		err = attempt(func() { outputs = p.whole.run(e, inputs) })
		e.releaseSlices()
		if outputs != nil || err != nil {
			return outputs, err
		}
	}
	if e.mode == running {
		e.id = new(runID)
		p.runs.add(e.ctx, e.id)
		defer p.runs.remove(e.id)
	}
	f := e.newFrame(p.graphs[0])
	err = attempt(func() {
		for _, input := range inputs {
			v := e.imported(input.Value)
			if e.mode != running {
				v.label(input.Name) // or the caller's own operations would count as the first node's
			}
			f.slots[p.slots[input.Name]] = v
		}
		outputs = mapped(f.results(), e.exported)
		if e.mode == running && e.pending != nil {
			check(tenon.Eval(e.ctx, e.pending))
		}
	})
	e.releaseSlices()
	return outputs, err
}

// draw returns a generator that nothing else uses. Apply's is older than any trace that the caller is in,
// so that Compile sees a captured RNG advance, and refuses to repeat one draw.
func (e *evaluation) draw() tenon.RNG {
	if e.repeats {
		fail("random numbers in a body that is traced would be the same at every step")
	}
	if e.mode == running {
		return tenon.NewRNG(rand.Uint64())
	}
	if !present(e.rng.State) {
		e.rng = *e.program.nextRNG.Swap(new(tenon.NewRNG(rand.Uint64())))
	}
	both := e.rng.Split(2)
	e.rng = both[0]
	return both[1]
}
