package engine

import (
	"context"
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/bounded"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Bounded is a program for every size up to some bounds.
type Bounded struct {
	program *cpuProgram

	lengths                []bounded.Length
	numbers                []bounded.Number
	params                 []ir.Type
	ofArguments, ofResults [][]ir.Length

	// masks has longest ones and then as many zeros, so every mask is a window on it.
	masks   []byte
	longest int
}

// ServesManySizes reports whether programs for the CPU can skip padding.
func ServesManySizes() bool {
	choice, err := Current()
	return err == nil && choice.Machine().Generates()
}

const (
	// longestBound keeps positions within the 32 bits that a trace at a small size gives them.
	longestBound = math.MaxInt32 / 2
	// copiedPerNode is the bytes that can be copied in the time that it takes to compile one node.
	copiedPerNode = 64 << 10
)

// CompileBounded prepares a graph with padding. It returns nil if exact programs would be better:
// for so little work on so much data that padding the arguments costs more than compiling.
func CompileBounded(ctx context.Context, g *bounded.Graph, shared *Constants, o Options) (*Bounded, error) {
	b := &Bounded{
		lengths: g.Lengths, numbers: g.Numbers, params: ir.TypesOf(g.Params...),
		ofArguments: g.OfArguments, ofResults: g.OfResults,
	}
	for _, length := range g.Lengths {
		if length.Bound > longestBound || length.Bound < 1 {
			return nil, nil
		}
		b.longest = max(b.longest, length.Bound)
	}
	nodes := 0
	ir.Walk(g.Outputs, func(n *ir.Node, _ []*ir.Node) bool { return n.Traced() }, func(*ir.Node, []*ir.Node) { nodes++ })
	if b.copiedBytes(g)/copiedPerNode > nodes {
		return nil, nil
	}
	program, err := Compile(ctx, g.Params, g.Outputs, shared, o)
	if err != nil {
		return nil, err
	}
	b.program = program.(*cpuProgram)
	b.masks = lists.Concat(slices.Repeat([]byte{1}, b.longest), make([]byte, b.longest))
	return b, nil
}

// copiedBytes returns the most that a call copies to add padding and to take it out.
func (b *Bounded) copiedBytes(g *bounded.Graph) (bytes int) {
	for i, lengths := range g.OfArguments {
		if lengths != nil {
			bytes += g.Params[i].Bytes()
		}
	}
	for i, lengths := range g.OfResults {
		if output := g.Outputs[i]; lengths != nil && !isPaddedAtEnd(output.Dims, lengths) {
			bytes += output.Bytes()
		}
	}
	return bytes
}

// Footprint is that of a Program.
func (b *Bounded) Footprint() int { return b.program.Footprint() + len(b.masks) }

// At returns the program for some values of the variables, or nil if an axis would pass its bound.
func (b *Bounded) At(variables []int) Program {
	p := &sizedProgram{Bounded: b, sizes: make([]int, len(b.lengths)), values: make([]int64, len(b.params))}
	for i, length := range b.lengths {
		p.sizes[i] = length.At(variables)
		if p.sizes[i] > length.Bound || p.sizes[i] < 1 {
			return nil
		}
		p.values[length.Param] = int64(p.sizes[i])
	}
	for _, number := range b.numbers {
		p.values[number.Param] = int64(number.At(variables))
	}
	return p
}

// sizedProgram is a Bounded with its real sizes.
type sizedProgram struct {
	*Bounded
	sizes  []int   // of each of lengths
	values []int64 // by Param, for those that are a size
}

// realDims returns the real sizes of axes that have the given bounds.
func (p *sizedProgram) realDims(bounds []int, lengths []ir.Length) []int {
	dims := lists.Clone(bounds)
	for axis, length := range lengths {
		if length != 0 {
			dims[axis] = p.sizes[length-1]
		}
	}
	return dims
}

// bind gives b the inputs, from the values of the arguments. The caller recycles what it returns after the run.
func (p *sizedProgram) bind(b *binding) (padded []byte, err error) {
	total := 0
	for i, lengths := range p.ofArguments {
		if lengths != nil {
			total += memory.Align(p.params[i].Bytes())
		}
	}
	if padded, err = memory.Padded(total); err != nil {
		return nil, err
	}
	free := padded
	b.inputs = zeroed(b.inputs, len(p.params))
	for i, lengths := range p.ofArguments {
		b.inputs[i] = b.held[i].Bytes
		if param := p.params[i]; lengths != nil {
			b.inputs[i], free = free[:param.Bytes()], free[memory.Align(param.Bytes()):]
			plan.EachRow(param, p.realDims(param.Dims, lengths), func(inPadded, inReal, bytes int) {
				copy(b.inputs[i][inPadded:], b.held[i].Bytes[inReal:][:bytes])
			})
		}
	}
	for i := len(p.ofArguments); i < len(p.params); i++ {
		b.inputs[i] = memory.BytesOf(p.values[i : i+1])
	}
	for i, length := range p.lengths {
		b.inputs[length.Param+1] = p.masks[p.longest-p.sizes[i]:][:length.Bound]
	}
	b.extents = p.program.plan.AppendExtents(b.extents[:0], p.sizes)
	return padded, nil
}

func (p *sizedProgram) Call(ctx context.Context, args, results []*ir.Node, o Options) ([]*ir.Node, error) {
	b := bindings.Get().(*binding)
	defer b.recycle()
	if err := b.hold(ctx, args, o); err != nil {
		return results, err
	}
	padded, err := p.bind(b)
	if err != nil {
		return results, err
	}
	defer memory.RecyclePadded(padded)
	if err := p.program.run(ctx, b, o); err != nil {
		return results, err
	}
	endDonations(args)
	for i, n := range p.program.outputs {
		dims := p.realDims(n.Dims, p.ofResults[i])
		if b.results[i], err = withoutPadding(b.results[i], n.Type(), dims); err != nil {
			memory.ReleaseAll(b.results)
			return results, err
		}
		results = append(results, ir.NewPlacedData(n.DType, dims, b.results[i]))
	}
	return results, nil
}

func (p *sizedProgram) Summary() Summary { return p.program.Summary() }

func (p *sizedProgram) Measure(ctx context.Context, args []*ir.Node, o Options) (Summary, error) {
	b := new(binding)
	defer func() { memory.ReleaseAll(b.held) }()
	if err := b.hold(ctx, args, o); err != nil {
		return Summary{}, err
	}
	padded, err := p.bind(b)
	if err != nil {
		return Summary{}, err
	}
	defer memory.RecyclePadded(padded)
	summary := p.Summary()
	return summary, p.program.measureSteps(ctx, summary.Steps, b, o)
}
