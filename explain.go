package tenon

import (
	"context"
	"slices"
	"time"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Explanation says how a computation runs. It is for reading: how operations fuse
// depends on the back end, and improves between releases.
type Explanation struct {
	Backend    string
	Kernels    []Kernel // in the order they run
	ArenaBytes int      // the memory that the intermediate values share

	// Guards are what the sizes that vary must satisfy, for a call of a compiled function to use these kernels.
	// The kernels' Sizes are then at their bounds. A function's first shapes, and ones that it
	// has had many times in a row, get kernels of their own, with no guards.
	Guards []Guard

	measure func(context.Context) (engine.Summary, error)
}

// Guard is a condition on the sizes of a function's arguments. An axis without a name is written as in[1] or X[1].
type Guard struct {
	Condition string // such as "seq <= 512"; a division in it rounds down
	Line      string // where the caller's code needed it, as "model.go:12"; empty for a plan's own range
}

// Kernel is one pass over memory.
type Kernel struct {
	Kind   string   // such as "loop", "rows", "matmul" or "attention"
	Sizes  []int    // of its result
	Ops    []string // the operations fused into it
	Lines  []string // where the caller wrote them, as "model.go:12"
	Labels []string // what [Tensor.Label] called them; in an ONNX model, the nodes' names
	Reads  []int    // the places, in the same list, of those whose results it uses

	// For a product, a convolution or attention: which kernel it got, and how that reads its operands.
	// For a [While] or a [Scan]: "one generated loop", if a single kernel does the work of all of Inner.
	Method   string
	Portable bool // it runs as plain Go, which is many times slower than generated code

	Inner []Kernel // those inside a branch or a loop, which are not timed apart
	Body  string   // for one of Inner: "true" or "false" in a [Cond], and "test" or "step" in a loop

	// [Explanation.Measure] sets the rest.
	Time  time.Duration // the median
	FLOPs float64       // in products, convolutions and attention, by their definitions
	Bytes float64       // read and written, counting each once
	Share float64       // the least time that this machine needs for either, over Time; 0 on the portable back end
}

// Explain returns the kernels that Eval would run for trees. It runs none: [Explanation.Measure] does.
func Explain(trees ...any) (Explanation, error) {
	nodes, err := nodesIn("Explain", trees)
	if err != nil {
		return Explanation{}, err
	}
	summary, err := engine.Explain(context.Background(), nodes, false)
	if err != nil {
		return Explanation{}, publicError("Explain", err)
	}
	measure := func(ctx context.Context) (engine.Summary, error) { return engine.Explain(ctx, nodes, true) }
	return explanationOf(summary, measure), nil
}

// Explain returns the kernels that Call runs for arguments shaped like in, tracing if need be.
func (f *Func[In, Out]) Explain(ctx context.Context, in In) (Explanation, error) {
	return f.core().explain(ctx, &in)
}

func (f *function) explain(ctx context.Context, in treeRef) (Explanation, error) {
	args := &arguments{tree: in}
	traced, err := f.traceFor(ctx, args)
	if err != nil {
		return Explanation{}, publicError("Explain", err)
	}
	e := explanationOf(traced.program.Summary(), func(ctx context.Context) (engine.Summary, error) {
		return traced.program.Measure(muted(ctx), args.nodes, f.options)
	})
	e.Guards = lists.Clone(traced.guards)
	return e, nil
}

// Measure returns e with each kernel timed. It runs the computation on the tensors that Explain was given,
// at least four times and for up to about a third of a second, and then measures the machine's limits.
// It keeps no result, and does not end donated tensors.
func (e Explanation) Measure(ctx context.Context) (Explanation, error) {
	if ctx == nil {
		return Explanation{}, newError("Measure", errNilContext)
	}
	if e.measure == nil {
		return Explanation{}, newError("Measure", fault.New(ErrValue, "the Explanation was not made by Explain"))
	}
	summary, err := e.measure(ctx)
	if err != nil {
		return Explanation{}, publicError("Measure", err)
	}
	e.Kernels = kernelsOf(summary.Steps)
	return e, nil
}

func explanationOf(summary engine.Summary, measure func(context.Context) (engine.Summary, error)) Explanation {
	return Explanation{
		Backend: summary.Backend, Kernels: kernelsOf(summary.Steps), ArenaBytes: summary.ArenaBytes, measure: measure,
	}
}

func kernelsOf(steps []engine.StepSummary) (kernels []Kernel) {
	for _, step := range steps {
		k := Kernel{
			Kind: step.Kind, Sizes: lists.Clone(step.Dims), Reads: step.Reads,
			Method: step.Method, Portable: step.Portable, Inner: kernelsOf(step.Inner), Body: step.Body,
			Time: step.Time, FLOPs: step.FLOPs, Bytes: step.Bytes, Share: step.Share,
		}
		for _, source := range step.Sources {
			k.Ops = append(k.Ops, source.Op)
			k.Lines = appendNew(k.Lines, source.Line.String())
			k.Labels = appendNew(k.Labels, source.Label)
		}
		kernels = append(kernels, k)
	}
	return kernels
}

func appendNew(texts []string, text string) []string {
	if text == "" || slices.Contains(texts, text) {
		return texts
	}
	return append(texts, text)
}

// Label returns t, having named for [Func.Explain] the operations that led to it and have no name yet.
// It tells apart the layers that one line of code makes. Outside a compiled function it does nothing.
func (t Tensor) Label(name string) Tensor {
	if t.node == nil || !t.node.Traced() {
		return recordSymbolic("Label", func() Tensor { return t }, t)
	}
	ir.Label(t.node, name)
	return t
}
