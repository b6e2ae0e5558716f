package selection

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// roundWeights carries out Precision(I8). It skips a product too small to gain, such as a classifier's last.
func (s *selector) roundWeights(n *ir.Node) *ir.Node {
	const smallest = 2 * quant.GroupLength
	if n.Precision != dtype.I8 || n.DType != dtype.F32 {
		return nil
	}
	w := n.Arg(1)
	depth := w.Dims[w.Rank()-1]
	if depth < smallest || w.Count() < depth*smallest {
		return nil
	}
	if rounded := s.roundTable(n); rounded != nil {
		return rounded
	}
	// A few rows wait for memory, where bytes are the quicker on any processor.
	const fewRows = 16
	if !s.machine.MultipliesBytes() && depth <= deepestInShorts && n.Arg(0).Count()/depth > fewRows {
		return s.dotInShorts(n)
	}
	if data := s.derive(ir.NewQuantize(w, quant.Q8_BF16)); data != nil {
		return ir.NewDot(n.Arg(0), ir.NewDequantize(data, quant.Q8_BF16, depth), n.BatchAxes())
	}
	return nil
}

// roundTable is roundWeights for weights that are picked from a table, all of which it rounds.
func (s *selector) roundTable(n *ir.Node) *ir.Node {
	w := n.Arg(1)
	gather, depth := gatherUnder(w), w.Dims[w.Rank()-1]
	if _, ok := matrixPicks(n, w); !ok || gather.DType == dtype.U8 {
		return nil
	}
	table := gather.Arg(0)
	walks, indexed := gather.GatherAxes()
	for axis, walked := range walks {
		flat, ok := axisInView(w, axis)
		if !ok || flat != (ir.FlatAxis{Stride: 1, Size: depth}) || walked < 0 || table.Dims[walked] != depth {
			continue
		}
		order := ir.EndingWith(table.Rank(), walked)
		data := s.derive(ir.NewQuantize(ir.NewCast(ir.Permute(table, order), dtype.F32), quant.Q8_BF16))
		if data == nil {
			return nil
		}
		table = ir.NewBroadcast(ir.NewDequantize(data, quant.Q8_BF16, depth), table.Dims, order)
		picked := ir.NewGather(table, walks, indexed, gather.Args()[1:]...)
		return ir.NewDot(n.Arg(0), viewsOver(w, picked), n.BatchAxes())
	}
	return nil
}

// viewsOver returns w with an F32 value in place of the Gather under it.
func viewsOver(w, gathered *ir.Node) *ir.Node {
	switch w.Op {
	case ir.Gather:
		return gathered
	case ir.Cast:
		return viewsOver(w.Arg(0), gathered)
	}
	def := w.Def
	def.DType = dtype.F32
	return ir.New(def, lists.Concat([]*ir.Node{viewsOver(w.Arg(0), gathered)}, w.Args()[1:])...)
}

const (
	largestWeight = 511
	// deepestInShorts leaves the other operand as many steps as the weights have.
	deepestInShorts = math.MaxInt32 / (largestWeight * largestWeight)
)

// dotInShorts rounds each row and column to 16-bit integers, with as many steps as cannot overflow their sum.
func (s *selector) dotInShorts(n *ir.Node) *ir.Node {
	depth := n.Arg(0).Dims[n.Arg(0).Rank()-1]
	w, wScale := roundRows(n.Arg(1), largestWeight)
	w, wScale = s.derive(w), s.derive(wScale)
	if w == nil || wScale == nil {
		return nil
	}
	x, xScale := roundRows(n.Arg(0), min(math.MaxInt32/(depth*largestWeight), math.MaxInt16))
	sums := ir.NewDot(ir.NewCast(ir.NewCopy(x), dtype.I32), ir.NewCast(w, dtype.I32), n.BatchAxes())
	ofX, ofW := n.DotAxes()
	scaled := ir.Apply(ir.Mul, ir.NewCast(sums, dtype.F32), ir.NewBroadcast(wScale, n.Dims, ofW))
	return ir.Apply(ir.Mul, scaled, ir.NewBroadcast(xScale, n.Dims, ofX))
}

// roundRows returns I16 values within ±largest, and what one unit is worth along the last axis.
// A row of zeros divides to NaN, which casts to 0; a NaN or an infinity reaches the result through its scale.
func roundRows(x *ir.Node, largest int) (rounded, scale *ir.Node) {
	last := x.Rank() - 1
	peak := ir.NewReduce(ir.Max, ir.Apply(ir.Abs, x), last)
	shares := ir.Apply(ir.Div, x, ir.NewBroadcast(peak, x.Dims, ir.Span(0, last)))
	rounded = ir.NewCast(ir.Apply(ir.Round, ir.ApplyConst(ir.Mul, shares, float64(largest))), dtype.I16)
	return rounded, ir.ApplyConst(ir.Div, peak, float64(largest))
}
