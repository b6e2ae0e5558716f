package autodiff

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

func pullBroadcast(s *step, g *ir.Node, _ int) *ir.Node {
	x := s.args[0]
	if x.Rank() == g.Rank() && x.Count() == g.Count() {
		return ir.Permute(g, s.BroadcastTo())
	}
	var kept []int // the result's axes that are x's own, in x's order
	for axis, target := range s.BroadcastTo() {
		if x.Dims[axis] == s.Dims[target] {
			kept = append(kept, target)
		}
	}
	remaining := slices.Sorted(slices.Values(kept))
	if x.Count() == g.Count() {
		g = ir.NewReshape(g, ir.Pick(g.Dims, remaining))
	} else {
		g = ir.NewCast(ir.NewReduce(ir.Add, ir.Widen(g), ir.OtherAxes(g.Rank(), kept...)...), x.DType)
	}
	for i, target := range kept {
		kept[i] = slices.Index(remaining, target)
	}
	return ir.NewReshape(ir.Permute(g, kept), x.Dims)
}

func pullSlice(s *step, g *ir.Node, _ int) *ir.Node {
	x, start, axis, stride := s.args[0], s.args[1], s.Slicing().Axis, s.Slicing().Step
	// The zeros after a varying part of a fixed axis shrink as it grows, so no bound on it would bound them.
	shrinks := ir.SizeOf(s.Node, axis).Varies() && !ir.SizeOf(x, axis).Varies()
	if shrinks || start.Op != ir.Const && start.Op != ir.Scalar {
		starts := ir.NewBroadcast(start, g.Dims, nil)
		if stride == 1 { // one window, which needs no index for each element
			return scatterSum(x, g, ir.Span(0, x.Rank()), []int{axis}, starts)
		}
		return scatterAlong(x, axis, g, slicePositions(starts, axis, stride))
	}
	first := int(start.Value.Int())
	if stride < 0 {
		g, first, stride = reverse(g, axis), first+(ir.SizeOf(g, axis).Int()-1)*stride, -stride
	}
	return padTo(pad(g, axis, 0, 0, stride-1), axis, first, ir.SizeOf(x, axis))
}

// slicePositions returns where each element of a slice lies along axis, given its start for each.
func slicePositions(start *ir.Node, axis, stride int) *ir.Node {
	return add(start, mul(ir.NewIota(dtype.I64, start.Dims, axis), ir.IndexLike(start, stride)))
}

// scatterAlong is the transpose of ir.AtPositions on x.
func scatterAlong(x *ir.Node, axis int, g, positions *ir.Node) *ir.Node {
	return scatterSum(x, g, ir.Resized(ir.Span(0, x.Rank()), axis, -1), []int{axis}, positions)
}

// scatterSum is the transpose of ir.NewGather on x.
func scatterSum(x, g *ir.Node, walks, indexed []int, indices ...*ir.Node) *ir.Node {
	g = ir.Widen(g)
	total := ir.NewScatter(ir.CombineBy(ir.Add, g.DType), zeros(g, x.Dims), g, walks, indexed, indices...)
	return ir.NewCast(total, x.DType)
}

func pullGather(s *step, g *ir.Node, _ int) *ir.Node {
	if isBatchedProduct(g) {
		ir.FixAll(g) // a mask on the products would keep the compiler from grouping them
	}
	walks, indexed := s.GatherAxes()
	return scatterSum(s.args[0], g, walks, indexed, s.args[1:]...)
}

func isBatchedProduct(n *ir.Node) bool {
	for len(n.Args()) > 0 && (n.Op == ir.Reshape || n.Op == ir.Broadcast || n.Op == ir.Cast) {
		n = n.Arg(0)
	}
	return n.Op == ir.Dot && n.BatchAxes() > 0
}

// mostOverlaps is the number of windows over one element up to which shifted copies cost less than a scatter.
const mostOverlaps = 8

// pullWindow cuts the windows into pieces as long as their stride. The first pieces of
// all the windows then lie end to end, as do the second, and so on.
func pullWindow(s *step, g *ir.Node, _ int) *ir.Node {
	x := s.args[0]
	axis, size, stride, dilation := s.Windowing()
	positions, extent := g.Dims[axis], ir.Dilated(size, dilation)
	if positions == 1 {
		stride = extent
	}
	if extent > mostOverlaps*stride {
		starts := mul(ir.NewIota(dtype.I64, g.Dims, axis), ir.IndexLike(g, stride))
		walks := lists.Replace(ir.Span(0, x.Rank()), axis, axis+1, -1, -1)
		return scatterSum(x, g, walks, []int{axis}, slicePositions(starts, axis+1, dilation))
	}
	g = pad(g, axis+1, 0, 0, dilation-1)
	var terms []*ir.Node
	for start := 0; start < extent; start += stride {
		pieces := ir.NewReshape(padTo(g, axis+1, -start, symbolic.Of(stride)),
			ir.Resized(x.Dims, axis, positions*stride))
		terms = append(terms, ir.Widen(padTo(pieces, axis, start, ir.SizeOf(x, axis))))
	}
	return ir.NewCast(addInPairs(terms), x.DType)
}

func pullConcat(s *step, cotangents []*ir.Node) []*ir.Node {
	axis, start, pulled := s.Axis(), symbolic.Of(0), make([]*ir.Node, len(s.args))
	for i, part := range s.args {
		if s.active[i] {
			pulled[i] = ir.SliceFrom(cotangents[0], axis, start, ir.SizeOf(part, axis), 1)
		}
		start = start.Add(ir.SizeOf(part, axis))
	}
	return pulled
}

func pushConcat(s *step, tangents []*ir.Node) []*ir.Node {
	return one(ir.New(s.Def, orZeros(tangents, s.args)...))
}

func pullReshape(s *step, g *ir.Node, _ int) *ir.Node {
	return ir.NewSizedReshape(g, ir.SizesOf(s.args[0]))
}
