package passes

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A sum over pixels commutes with a pointwise convolution. Where an average pool follows one, with at most a bias
// and shortcuts added in between, this pass pools the convolution's input, which leaves fewer pixels to multiply.

const (
	// leastShrinkage is how many pixels must become one, to pay for pooling both the input and the other terms.
	leastShrinkage = 2
	// deepestTerm bounds the search for the convolution among nested sums.
	deepestTerm = 3
)

func poolsPointwise(g *ir.Graph) bool {
	return g.HasOp(ir.Conv) && slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return pooledConvOf(n) != nil })
}

func poolFirst(ctx context.Context, g *ir.Graph) (*ir.Graph, error) {
	users := countUsers(g)
	isShared := func(n *ir.Node) bool { return users[n.ID] > 1 }
	settled := make([]bool, len(g.Nodes))
	return rewrite.Apply(ctx, g, func(n *ir.Node) *ir.Node {
		if settled[n.ID] {
			return nil // a replacement, which comes back with the same ID
		}
		settled[n.ID] = true
		original, p := pooledConvOf(g.Nodes[n.ID]), pooledConvOf(n)
		if original == nil || p == nil || slices.ContainsFunc(lists.Concat(original.views, original.path), isShared) {
			return nil
		}
		replacement := p.pooledFirst()
		if original.sum.Source != nil {
			original.sum.Source = absorbing(n, replacement)
		}
		return replacement
	})
}

// pooledConv is a sum over pixels of terms, one of which is a pointwise convolution.
type pooledConv struct {
	sum   *ir.Node
	views []*ir.Node // the slices and windows under it, outermost first
	path  []*ir.Node // from the node under those, through additions and a reshape, to the convolution
}

func pooledConvOf(n *ir.Node) *pooledConv {
	if n.Op != ir.Reduce || n.DType != dtype.F32 && n.DType != dtype.F64 || isEmpty(n) {
		return nil
	}
	x := n.Arg(0)
	if combine, axes := n.Reduction(); combine != ir.Add || slices.Contains(axes, x.Rank()-1) {
		return nil
	}
	var views []*ir.Node
	for picksPixels(x) {
		views = append(views, x)
		x = x.Arg(0)
	}
	path := pathToPointwise(x, deepestTerm)
	if path == nil || x.Count()/leastShrinkage < n.Count() {
		return nil
	}
	return &pooledConv{n, views, path}
}

// picksPixels reports whether n is a view that leaves the channels, its last axis, alone.
func picksPixels(n *ir.Node) bool {
	switch n.Op {
	case ir.Slice:
		return n.Slicing().Axis < n.Rank()-1
	case ir.Window:
		axis, _, _, _ := n.Windowing()
		return axis < n.Arg(0).Rank()-1
	}
	return false
}

func pathToPointwise(n *ir.Node, depth int) []*ir.Node {
	if n.Op == ir.Reshape && isPointwise(n.Arg(0)) && channelsOf(n) == channelsOf(n.Arg(0)) {
		return []*ir.Node{n, n.Arg(0)}
	}
	if n.Op != ir.Add || depth == 0 || n.Arg(0).Rank() != n.Arg(1).Rank() {
		return nil
	}
	for _, term := range n.Args() {
		if path := pathToPointwise(term, depth-1); path != nil {
			return lists.Insert(path, 0, n)
		}
	}
	return nil
}

// channelsOf returns the size of n's last axis, or 0 for a scalar.
func channelsOf(n *ir.Node) int {
	if n.Rank() == 0 {
		return 0
	}
	return n.Dims[n.Rank()-1]
}

// isPointwise reports whether n is a convolution that multiplies every pixel by one matrix.
func isPointwise(n *ir.Node) bool {
	if n.Op != ir.Conv || n.IsWeightGradient() || hasEmptyArg(n) {
		return false
	}
	movesPixels := func(a ir.ConvAxis) bool {
		return a.Stride != 1 || a.InputDilation != 1 || a.Before != 0 || a.After != 0
	}
	return n.Arg(1).Count() == channelsOf(n.Arg(0))*channelsOf(n) && !slices.ContainsFunc(n.ConvAxes(), movesPixels)
}

func (p *pooledConv) pooledFirst() *ir.Node {
	conv := p.path[len(p.path)-1]
	in, out := channelsOf(conv.Arg(0)), channelsOf(conv)
	pixels := ir.NewReshape(conv.Arg(0), withChannels(p.path[0].Dims, in))
	result := ir.NewDot(p.pool(pixels), ir.SwapLast(ir.NewReshape(conv.Arg(1), []int{in, out})), 0)
	result.Precision = conv.Precision

	var others *ir.Node
	for i, sum := range p.path[:len(p.path)-2] {
		term := sum.Arg(1 - slices.Index(sum.Args(), p.path[i+1]))
		if others != nil {
			term = ir.Apply(ir.Add, others, term)
		}
		others = term
	}
	if others == nil {
		return result
	}
	return ir.Apply(ir.Add, result, p.pool(others))
}

// pool applies the views and the sum to x, which may have any number of channels.
func (p *pooledConv) pool(x *ir.Node) *ir.Node {
	for _, view := range slices.Backward(p.views) {
		def := view.Def
		def.Dims = withChannels(view.Dims, channelsOf(x))
		x = ir.New(def, append([]*ir.Node{x}, view.Args()[1:]...)...)
	}
	_, axes := p.sum.Reduction()
	return ir.NewReduce(ir.Add, x, axes...)
}

func withChannels(dims []int, channels int) []int {
	return append(lists.Clone(dims[:len(dims)-1]), channels)
}
