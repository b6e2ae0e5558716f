package stablehlo

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/lowering"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A rule returns a node's value built of other operations, or nil if its line will do.
type rule func(n *ir.Node) *ir.Node

// replacements has the primitives that have no line.
var replacements = [ir.OpCount]rule{
	ir.Trunc:      lowering.Trunc,
	ir.Erf:        lowering.Erf,
	ir.FloorDiv:   lowering.FloorDiv,
	ir.Mod:        lowering.Mod,
	ir.Window:     lowerWindow,
	ir.Quantize:   lowering.Quantize,
	ir.Dequantize: lowering.Dequantize,
}

// adjustments has those whose line does not take every type, shape or operand.
var adjustments = [ir.OpCount]rule{
	ir.Add:     keepConstantsApart,
	ir.Sub:     keepConstantsApart,
	ir.Mul:     keepConstantsApart,
	ir.Abs:     lowerUnsigned,
	ir.Sign:    lowerUnsigned,
	ir.Pow:     lowerIntegerPower,
	ir.BitCast: lowerBitCast,
	ir.Repack:  lowerBitCast,
	ir.Gather:  lowerEmptyGather,
	ir.ArgSort: lowerArgSort,
	ir.Conv:    lowerConv,
}

func (w *writer) lower(n *ir.Node) *ir.Node {
	switch {
	case n.Decomposes():
		start := ir.Now() // the routine that this stands for rounds nothing
		return ir.NewBundle(ir.WithPrecision(start, ir.DecomposeCallback(n), dtype.F32)...)
	case computesNarrow(n):
		return widened(n)
	case replacements[n.Op] != nil:
		return replacements[n.Op](n)
	case n.Op.Composite() && lines[n.Op] == nil:
		return ir.Decompose(n)
	case n.Op == ir.Dot:
		return narrowDot(n, w.mayRound(n))
	case adjustments[n.Op] != nil:
		return adjustments[n.Op](n)
	}
	return nil
}

func wide(dt dtype.DType) dtype.DType { return carrier(dt).Accumulator() }

// computesNarrow reports whether n does arithmetic in a type where XLA would round more than once, or not wrap.
func computesNarrow(n *ir.Node) bool {
	switch n.Op {
	case ir.Cast, ir.BitCast, ir.Select, ir.StopGradient:
		return false
	case ir.Reduce, ir.Cumulative, ir.Dot, ir.Conv:
		return wide(n.DType) != n.DType
	}
	return n.Op.Class() == ir.Elementwise && wide(n.Arg(0).DType) != n.Arg(0).DType
}

func widened(n *ir.Node) *ir.Node {
	def, args := n.Def, lists.Clone(n.Args())
	def.DType = wide(n.DType)
	for i, arg := range args {
		args[i] = ir.NewCast(arg, wide(arg.DType))
	}
	// These see where a 4-bit integer ends.
	switch n.Op {
	case ir.OnesCount, ir.ShiftRightLogical:
		args[0] = ir.ApplyBits(ir.And, args[0], 0xF)
	case ir.LeadingZeros:
		args[0] = ir.ApplyBits(ir.Or, ir.ApplyBits(ir.ShiftLeft, args[0], 4), 0xF)
	case ir.ShiftRightArithmetic:
		args[0] = ir.ApplyBits(n.Op, ir.ApplyBits(ir.ShiftLeft, args[0], 4), 4)
	}
	return ir.NewCast(ir.New(def, args...), n.DType)
}

func lowerWindow(n *ir.Node) *ir.Node {
	axis, _, step, dilation := n.Windowing()
	dims := n.Dims[axis : axis+2]
	along := func(which, scale int) *ir.Node {
		positions := ir.NewIota(dtype.I64, dims, which)
		return ir.Apply(ir.Mul, positions, ir.IndexLike(positions, scale))
	}
	walks := lists.Replace(ir.Span(0, n.Rank()-1), axis, axis+1, -1, -1)
	indices := ir.NewBroadcast(ir.Apply(ir.Add, along(0, step), along(1, dilation)), n.Dims, []int{axis, axis + 1})
	return ir.NewGather(n.Arg(0), walks, []int{axis}, indices)
}

// lowerEmptyGather gives zeros where there is nothing to clamp an index to.
func lowerEmptyGather(n *ir.Node) *ir.Node {
	if n.Arg(0).Count() == 0 {
		return ir.Like(n, 0)
	}
	return nil
}

func lowerArgSort(n *ir.Node) *ir.Node {
	if !n.Arg(0).DType.Is(dtype.Float) {
		return nil
	}
	return ir.New(n.Def, sortKeys(ir.Widen(n.Arg(0))))
}

// sortKeys returns integers in the order of floats, with every NaN as the greatest and -0 equal to +0.
func sortKeys(x *ir.Node) *ir.Node {
	dt := dtype.I32
	if x.DType == dtype.F64 {
		dt = dtype.I64
	}
	bits := ir.NewBitCast(x, dt)
	size := ir.ApplyBits(ir.And, bits, dt.Highest())
	keys := ir.NewSelect(ir.ApplyConst(ir.Less, bits, 0), ir.Apply(ir.Neg, size), size)
	return ir.NewSelect(ir.Apply(ir.Equal, x, x), keys, ir.Like(keys, math.Inf(1)))
}
