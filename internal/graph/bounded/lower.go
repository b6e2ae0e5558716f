package bounded

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// lowering builds the stand-ins of a trace's nodes, or of a body's. Its methods take the original nodes,
// which have the formulas, and return stand-ins.
type lowering struct {
	graph  *Graph
	bounds []int // nil if every size is taken as it was traced
	inBody bool  // of a branch or a loop, whose plan skips nothing

	copiesAll bool // the nodes are a body's, and so cannot stand for themselves

	lowered map[*ir.Node]*ir.Node
	zeroed  map[paddedAxis]bool // see zeroPadding
}

type paddedAxis struct {
	node *ir.Node
	axis int
}

func newLowering(g *Graph, bounds []int) *lowering {
	return &lowering{graph: g, bounds: bounds, lowered: map[*ir.Node]*ir.Node{}, zeroed: map[paddedAxis]bool{}}
}

func (l *lowering) lower(roots []*ir.Node) {
	ir.Walk(roots, func(n *ir.Node, _ []*ir.Node) bool { return l.lowered[n] == nil }, l.add)
}

// add gives n a stand-in, once its arguments have theirs.
func (l *lowering) add(n *ir.Node, args []*ir.Node) {
	changed := slices.ContainsFunc(args, func(arg *ir.Node) bool { return l.lowered[arg] != arg })
	if !changed && n.Varying == nil && !l.copiesAll {
		l.lowered[n] = n
		return
	}
	built := l.build(n, args)
	if n.Source != nil {
		ir.StampDerived(built, n.Source, n.Precision)
	}
	l.lowered[n] = built
}

func (l *lowering) build(n *ir.Node, args []*ir.Node) *ir.Node {
	switch n.Op {
	case ir.Extent:
		return l.number(n.Varying.Numbers[0])
	case ir.Result:
		if tuple := l.lowered[args[0]]; tuple.Op == ir.Bundle {
			return l.bundled(args[0], n.ResultNumber())
		}
	case ir.Cond, ir.While, ir.Scan, ir.Checkpoint, ir.CustomGradient:
		if n.Varying != nil {
			return l.control(n)
		}
	}
	if rule := ruleFor(n); rule != nil && n.Varying != nil {
		if built := rule(l, n); built != nil {
			return built
		}
	}
	return l.resized(n, l.standIns(args)...)
}

// ruleFor returns nil for an operation whose real results depend on no padding, and that no padding can fail.
// So does a rule, for a node of which that is true.
func ruleFor(n *ir.Node) func(*lowering, *ir.Node) *ir.Node {
	switch n.Op {
	case ir.Reshape:
		return (*lowering).reshape
	case ir.Slice:
		return (*lowering).slice
	case ir.Concat:
		return (*lowering).concat
	case ir.CheckIndex:
		return (*lowering).checkIndex
	case ir.Gather:
		return (*lowering).gather
	case ir.Scatter:
		return (*lowering).scatter
	case ir.Reduce:
		return (*lowering).reduce
	case ir.Dot:
		return (*lowering).dot
	case ir.Conv:
		return (*lowering).conv
	case ir.Softmax, ir.LogSoftmax:
		return (*lowering).softmax
	case ir.Attention, ir.AttentionGrad:
		return (*lowering).attention
	case ir.Cumulative:
		return (*lowering).cumulative
	case ir.Sort, ir.ArgSort:
		return (*lowering).sort
	case ir.FFT:
		return (*lowering).fft
	case ir.Callback:
		return (*lowering).callback
	}
	if n.MayFail() {
		return (*lowering).division
	}
	return nil
}

// resized returns n's operation at the bounds, on other arguments.
func (l *lowering) resized(n *ir.Node, args ...*ir.Node) *ir.Node {
	def := n.Def
	def.Dims, def.Varying = l.dims(n), nil
	return ir.New(def, args...)
}

func (l *lowering) standIns(nodes []*ir.Node) []*ir.Node {
	found := make([]*ir.Node, len(nodes))
	for i, n := range nodes {
		found[i] = l.lowered[n]
	}
	return found
}

// size returns the size of an axis of n. It has a formula only if the axis has padding.
func (l *lowering) size(n *ir.Node, axis int) symbolic.Size {
	if n.Varying == nil {
		return symbolic.Of(n.Dims[axis])
	}
	return l.resolved(ir.SizeOf(n, axis))
}

func (l *lowering) resolved(size symbolic.Size) symbolic.Size {
	if l.bounds == nil {
		return symbolic.Of(size.Value)
	}
	return size.Resolved()
}

func (l *lowering) sizes(n *ir.Node) []symbolic.Size {
	sizes := make([]symbolic.Size, n.Rank())
	for axis := range sizes {
		sizes[axis] = l.size(n, axis)
		if sizes[axis].Value < symbolic.Least {
			sizes[axis].Formula = nil // a guard keeps it so
		}
	}
	return sizes
}

func (l *lowering) varies(n *ir.Node, axis int) bool {
	return n.Dims[axis] >= symbolic.Least && l.size(n, axis).Formula != nil
}

// varyingAmong returns those of axes along which n has padding.
func (l *lowering) varyingAmong(n *ir.Node, axes []int) []int {
	return slices.DeleteFunc(lists.Clone(axes), func(axis int) bool { return !l.varies(n, axis) })
}

func (l *lowering) varyingAxes(n *ir.Node) []int { return l.varyingAmong(n, ir.Span(0, n.Rank())) }

// dims returns n's sizes at the bounds.
func (l *lowering) dims(n *ir.Node) []int {
	dims := n.Dims
	for axis := range dims {
		if length := l.length(n, axis); length != 0 {
			dims = ir.Resized(dims, axis, l.graph.Lengths[length-1].Bound)
		}
	}
	return dims
}

// length returns the ir.Length of an axis of n.
func (l *lowering) length(n *ir.Node, axis int) ir.Length {
	if !l.varies(n, axis) {
		return 0
	}
	return l.lengthOf(l.size(n, axis))
}

func (l *lowering) lengthOf(size symbolic.Size) ir.Length {
	g := l.graph
	if at := slices.IndexFunc(g.Lengths, func(known Length) bool { return known.Size == size }); at >= 0 {
		return ir.Length(at + 1)
	}
	added := Length{Size: size, Bound: size.At(l.bounds), Param: len(g.Params)}
	g.Lengths = append(g.Lengths, added)
	length := ir.Length(len(g.Lengths))
	number, mask := ir.NewLengthParams(length, added.Bound, added.Param)
	g.Params = append(g.Params, number, mask)
	return length
}

// lengths returns the ir.Length of each of n's axes, or nil if it has no padding.
func (l *lowering) lengths(n *ir.Node) (lengths []ir.Length) {
	for _, axis := range l.varyingAxes(n) {
		if lengths == nil {
			lengths = make([]ir.Length, n.Rank())
		}
		lengths[axis] = l.length(n, axis)
	}
	return lengths
}

// number returns a real size as an I64 of rank 0.
func (l *lowering) number(size symbolic.Size) *ir.Node {
	size = l.resolved(size)
	if size.Formula == nil {
		return ir.NewSize(size)
	}
	g := l.graph
	for _, known := range g.Lengths {
		if known.Size == size {
			return g.Params[known.Param]
		}
	}
	for _, known := range g.Numbers {
		if known.Size == size {
			return g.Params[known.Param]
		}
	}
	g.Numbers = append(g.Numbers, Number{size, len(g.Params)})
	g.Params = append(g.Params, ir.NewParam(dtype.I64, nil, len(g.Params)))
	return g.Params[len(g.Params)-1]
}

// numberLike returns a real size everywhere in the I64 like.
func (l *lowering) numberLike(like *ir.Node, size symbolic.Size) *ir.Node {
	return ir.NewBroadcast(l.number(size), like.Dims, nil)
}

// masked returns the stand-in x with filler in place of its padding along an axis, which has a real length.
func (l *lowering) masked(x *ir.Node, axis int, length ir.Length, filler *ir.Node) *ir.Node {
	mask := l.graph.Params[l.graph.Lengths[length-1].Param+1]
	return ir.NewSelect(ir.NewBroadcast(mask, x.Dims, []int{axis}), x, filler)
}

// filled returns n with value in place of its padding along axes.
func (l *lowering) filled(n *ir.Node, value dtype.Literal, axes ...int) *ir.Node {
	x := l.lowered[n]
	for _, axis := range l.varyingAmong(n, axes) {
		x = l.masked(x, axis, l.length(n, axis), ir.NewConst(x.DType, x.Dims, value))
	}
	return x
}

func zero(n *ir.Node) dtype.Literal { return n.DType.Literal(0) }

// cleared returns n with zeros for all its padding.
func (l *lowering) cleared(n *ir.Node) *ir.Node { return l.filled(n, zero(n), ir.Span(0, n.Rank())...) }

// realPart returns n for a reader that may touch all of it. The steps before can then still skip the padding.
func (l *lowering) realPart(n *ir.Node) *ir.Node {
	x, lengths := l.lowered[n], l.lengths(n)
	if lengths == nil || l.inBody || !x.Traced() || x.Op == ir.Param {
		return x
	}
	part := ir.NewRealPart(x, lengths)
	part.Source = x.Source
	return part
}

// beneathBroadcasts returns n with f of what it repeats in place of that.
func (l *lowering) beneathBroadcasts(n *ir.Node, f func(source *ir.Node) *ir.Node) *ir.Node {
	if args := n.Args(); n.Op == ir.Broadcast && len(args) > 0 && n.Varying != nil {
		return l.resized(n, l.beneathBroadcasts(args[0], f))
	}
	return f(n)
}
