package engine

import (
	"context"
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// The work runs as usual. Only if a result is not finite does a search run it again, an operation at a time.

// EvalFinite is Eval, and fails if a root that it computes has a NaN or an infinity that is not a mask's.
func EvalFinite(ctx context.Context, roots []*ir.Node, o Options) error {
	if slices.ContainsFunc(roots, (*ir.Node).Traced) {
		return errTraced
	}
	roots = slices.DeleteFunc(lists.Clone(roots), hasValue)
	roots = append(roots, Swallowed(roots)...)
	s, err := ir.Capture(roots)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := Eval(ctx, roots, o); err != nil {
		return err
	}
	if bad, err := anyNotFinite(ctx, roots); !bad {
		return err
	}
	return findOrigin(ctx, s, nil, nil, o)
}

func hasValue(n *ir.Node) bool {
	buffer, _, _ := beneathReshapes(n).Cell().Acquire()
	if buffer != nil {
		buffer.Release()
	}
	return buffer != nil
}

// Swallowed returns numbers that are NaN if an operation on the way to roots would hide one in an integer.
func Swallowed(roots []*ir.Node) (sums []*ir.Node) {
	seen := map[*ir.Node]bool{}
	ir.Walk(roots, func(*ir.Node, []*ir.Node) bool { return true }, func(n *ir.Node, args []*ir.Node) {
		if len(args) == 0 || !args[0].DType.Is(dtype.Float) || seen[args[0]] || !hidesNaN(n) {
			return
		}
		seen[args[0]] = true
		x := ir.Widen(args[0])
		onlyNaN := ir.NewSelect(isNaN(x), x, ir.Like(x, 0))
		sum := ir.NewReduce(ir.Add, onlyNaN, ir.Span(0, x.Rank())...)
		ir.Stamp(sum, n.Source)
		sums = append(sums, sum)
	})
	return sums
}

func hidesNaN(n *ir.Node) bool {
	if n.Source == nil {
		return false
	}
	picksExtreme := (n.Op.Compares() || n.Op.IsCall()) && (n.Source.Op == "ArgMax" || n.Source.Op == "ArgMin")
	return picksExtreme || n.Op == ir.ArgSort || n.Op == ir.Cast && n.DType.Is(dtype.Integer) && n.Source.Op == "Cast"
}

// finiteProgram keeps its trace, for the search.
type finiteProgram struct {
	Program
	outputs   []*ir.Node
	arguments []string
}

// RequireFinite returns p with the check of EvalFinite. It takes the outputs that
// p was compiled from, and a name for each argument. p must overwrite none.
func RequireFinite(p Program, outputs []*ir.Node, arguments []string) Program {
	return &finiteProgram{p, outputs, arguments}
}

func (p *finiteProgram) Call(ctx context.Context, args, results []*ir.Node, o Options) ([]*ir.Node, error) {
	if err := EvalFinite(ctx, args, o); err != nil {
		return results, err
	}
	kept := make([]*ir.Node, len(args)) // since a call ends what is donated to it
	for i, arg := range args {
		kept[i] = ir.Alias(arg)
	}
	computed, err := p.Program.Call(ctx, kept, nil, o)
	if err != nil {
		return results, err
	}
	bad, err := anyNotFinite(ctx, computed)
	if bad {
		err = p.search(ctx, kept, o)
	}
	if err != nil {
		return results, err
	}
	endDonations(args)
	return append(results, computed...), nil
}

func (p *finiteProgram) search(ctx context.Context, args []*ir.Node, o Options) error {
	s, err := ir.Capture(p.outputs)
	if err != nil {
		return err
	}
	defer s.Close()
	return findOrigin(ctx, s, args, p.arguments, o)
}

// anyNotFinite looks at evaluated nodes. It reports false with an error.
func anyNotFinite(ctx context.Context, nodes []*ir.Node) (bool, error) {
	for _, n := range nodes {
		if !n.DType.Is(dtype.Inexact) || n.Count() == 0 {
			continue
		}
		if bad, err := greatest(ctx, notFinite(asReal(n))); bad != 0 || err != nil {
			return bad != 0, err
		}
	}
	return false, nil
}

// greatest evaluates the maximum of Bool or I32 elements, of which there are some.
func greatest(ctx context.Context, x *ir.Node) (int32, error) {
	most := ir.NewCast(ir.NewReduce(ir.Max, x, ir.Span(0, x.Rank())...), dtype.I32)
	if most.Place().Remote() {
		most = ir.NewTransfer(most, device.Host, 0)
	}
	buffers, err := Values(ctx, []*ir.Node{most}, Options{})
	if err != nil {
		return 0, err
	}
	defer memory.ReleaseAll(buffers)
	return memory.As[int32](buffers[0].Bytes)[0], nil
}

// asReal returns floats of F32 or wider that are finite just where x is.
func asReal(x *ir.Node) *ir.Node {
	if !x.DType.Is(dtype.Complex) {
		return ir.Widen(x)
	}
	re := ir.NewCast(x, x.DType.Part())
	return ir.NewSelect(notFinite(re), re, ir.Apply(ir.Imag, x))
}

func isNaN(x *ir.Node) *ir.Node { return ir.Apply(ir.NotEqual, x, x) }

func notFinite(x *ir.Node) *ir.Node {
	return ir.Apply(ir.Not, ir.ApplyConst(ir.Less, ir.Apply(ir.Abs, x), math.Inf(1)))
}
