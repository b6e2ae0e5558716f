package selection

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A product of 8- or 16-bit integers has operands that are widened to I32, which its kernel undoes.
// So whatever selection does to such an operand, it does in the narrow type.

// storedType returns the type that an operand of a product is read in.
func storedType(n *ir.Node) dtype.DType {
	for n.Op.Class() == ir.View || n.Widens() {
		n = n.Arg(0)
	}
	return n.DType
}

// narrowly applies f, which only moves elements or adds zeros, to integers in their stored type.
func narrowly(n *ir.Node, f func(*ir.Node) *ir.Node) *ir.Node {
	if n.DType != dtype.I32 {
		return f(n)
	}
	return ir.NewCast(f(ir.NewCast(n, storedType(n))), n.DType)
}

// inWholeWords pads an unpadded convolution's depth with zeros, so that each run of it fills whole words.
// It returns nil if they do already. Along a row of the image the taps lie together, so one more may be enough.
func (s *selector) inWholeWords(n *ir.Node) *ir.Node {
	x, w, axes, last := n.Arg(0), n.Arg(1), n.ConvAxes(), n.Rank()-1
	if n.DType != dtype.I32 || max(storedType(x).Size(), storedType(w).Size()) > 2 {
		return nil
	}
	word := 2
	if s.machine.MultipliesBytes() {
		word = 4
	}
	padded := func(t *ir.Node, axis, zeros int) *ir.Node {
		return narrowly(t, func(t *ir.Node) *ir.Node { return ir.PadWithZeros(t, axis, 0, zeros) })
	}
	weights := func(axis, zeros int) *ir.Node { return s.inRowMajor(padded(w, axis, zeros)) }
	along := len(axes)
	taps, in := w.Dims[along], x.Dims[last]
	channels := tiling.RoundUp(in, word)
	if w.Dims[0] == 1 && axes[along-1].Dilation == 1 && taps > 1 {
		more := 0
		for (taps+more)*in%word != 0 {
			more++
		}
		if more == 0 {
			return nil
		}
		if (taps+more)*in < taps*channels {
			return ir.NewConv(padded(x, along, more), weights(along, more), axes)
		}
	}
	if channels == in {
		return nil
	}
	return ir.NewConv(padded(x, last, channels-in), weights(last-1, channels-in), axes)
}

// suitsIntegerWinograd reports whether Winograd's method could be the quickest for a convolution of bytes.
// Its points have 16 bits, with two channels to a word.
func (s *selector) suitsIntegerWinograd(n *ir.Node) bool {
	x, w := n.Arg(0), n.Arg(1)
	return n.DType == dtype.I32 && storedType(x).Bits() == 8 && storedType(w) == dtype.I8 && s.isConstant(w) &&
		!s.machine.MultipliesBytes() && x.Dims[x.Rank()-1]%2 == 0
}

// isExactWithTile reports whether any sums of a convolution of bytes fit in I32 while Winograd's method scales them.
func isExactWithTile(n *ir.Node, tile []int) bool {
	const largestProduct = math.MaxUint8 * -math.MinInt8
	w, mostDepth := n.Arg(1), math.MaxInt32/largestProduct
	for _, size := range tile {
		twos, _ := plan.WinogradScale(size)
		mostDepth >>= twos
	}
	return ir.Product(w.Dims[1:w.Rank()-1]) <= mostDepth
}

// withSignedBytes takes 128 from the U8 operand of a product with constant I8, for a machine that
// multiplies only signed bytes, and adds what that takes from the sums. It returns nil for any other.
func (s *selector) withSignedBytes(n *ir.Node) *ir.Node {
	const half = 128
	x, w := n.Arg(0), n.Arg(1)
	if !s.machine.DotProducts.Has(vm.I8Quads) || n.DType != dtype.I32 ||
		storedType(x) != dtype.U8 || storedType(w) != dtype.I8 {
		return nil
	}
	var summed, to []int
	if n.Op == ir.Conv {
		summed, to = ir.Span(1, w.Rank()-1), ir.Span(n.Rank()-2, n.Rank())
	} else {
		summed = []int{w.Rank() - 1}
		_, to = n.DotAxes()
	}
	taken := ir.ApplyConst(ir.Mul, ir.NewReduce(ir.Add, w, summed...), half)
	if derived := s.derive(taken); derived != nil {
		taken = derived
	}
	args := lists.Clone(n.Args())
	flipped := ir.ApplyConst(ir.Xor, ir.NewCast(x, dtype.U8), half)
	args[0] = ir.NewCast(ir.NewCast(flipped, dtype.I8), n.DType)
	return ir.Apply(ir.Add, ir.New(n.Def, args...), ir.NewBroadcast(taken, n.Dims, to))
}

// flipBeforeView changes the sign of bytes before they are rearranged, not after. The step that computes them then
// writes them in its own order, and the product that reads them follows the view. It returns nil for any other node.
func flipBeforeView(n *ir.Node) *ir.Node {
	x := n.Arg(0)
	if n.DType.Bits() != 8 || !x.DType.Is(dtype.Integer) || x.DType.Bits() != 8 ||
		x.Op != ir.Reshape && !x.IsPermutation() {
		return nil
	}
	source := x.Arg(0)
	switch {
	case n.Op == ir.Cast:
		source = ir.NewCast(source, n.DType)
	case n.Arg(1).Op == ir.Const:
		source = ir.Apply(n.Op, source, ir.NewConst(n.DType, source.Dims, n.Arg(1).Value))
	default:
		return nil
	}
	if x.Op == ir.Reshape {
		return ir.NewReshape(source, n.Dims)
	}
	return ir.NewBroadcast(source, n.Dims, x.BroadcastTo())
}
