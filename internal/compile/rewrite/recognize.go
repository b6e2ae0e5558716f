package rewrite

import (
	"cmp"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// recognize replaces the composites that are written out in g, by hand or by an exporter.
//
// A batch norm needs no rule: like any elementwise work, it runs in the step of the convolution before it.
func recognize(g *ir.Graph) *ir.Graph {
	telltales := []ir.Op{ir.Softmax, ir.Erf, ir.Tanh, ir.Sigmoid, ir.Sqrt}
	if !slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return slices.Contains(telltales, n.Op) }) {
		return g
	}
	g = rewriteNodes(g, g.Disposable, simplify)
	r := &recognizer{graph: g, users: make([]int, len(g.Nodes)), seen: make([]bool, len(g.Nodes)), uses: map[*ir.Node]int{}}
	for _, n := range g.Nodes {
		for _, arg := range n.Args() {
			r.users[arg.ID]++
		}
	}
	for _, n := range g.Outputs {
		r.users[n.ID]++
	}
	return apply(g, r.rule, simplify)
}

type recognizer struct {
	graph *ir.Graph
	users []int            // by ID in graph
	seen  []bool           // likewise
	uses  map[*ir.Node]int // users, for the rewritten nodes
}

func (r *recognizer) rule(n *ir.Node) *ir.Node {
	if r.seen[n.ID] {
		return nil // part of a replacement, which comes back with the same ID
	}
	r.seen[n.ID] = true
	if n.DType != dtype.F32 && n.DType != dtype.F64 {
		return nil
	}
	for i, original := range r.graph.Nodes[n.ID].Args() {
		r.uses[n.Arg(i)] = r.users[original.ID]
	}
	composite := r.composite(n)
	if original := r.graph.Nodes[n.ID]; composite != nil && original.Source != nil {
		original.Source = absorbing(n, composite)
	}
	return composite
}

func (r *recognizer) composite(n *ir.Node) *ir.Node {
	switch n.Op {
	case ir.Dot:
		return r.attention(n)
	case ir.Div:
		return r.norm(n)
	case ir.Mul:
		return cmp.Or(r.gelu(n), r.silu(n), r.norm(n))
	}
	return nil
}

// usedOnce is false for what a gradient needs too, which a composite would compute a second time.
func (r *recognizer) usedOnce(n *ir.Node) bool { return r.uses[n] == 1 }

func isNumber(n *ir.Node, v float64) bool {
	value, ok := floatConstant(n)
	return ok && value == v
}

// uniform returns the one value that n holds everywhere, at rank 0, or nil.
func uniform(n *ir.Node) *ir.Node {
	switch {
	case n.Op == ir.Const:
		return ir.NewConst(n.DType, nil, n.Value)
	case n.Op == ir.Broadcast && n.Arg(0).Count() == 1:
		return ir.NewReshape(n.Arg(0), nil)
	}
	return nil
}

func isRearrangement(n *ir.Node) bool { return n.Op == ir.Reshape || n.Op == ir.Broadcast }

// beneathViews replaces what n rearranges by f of it, which has the same type and sizes.
func beneathViews(n *ir.Node, f func(source *ir.Node) *ir.Node) *ir.Node {
	var views []*ir.Node
	for ; isRearrangement(n); n = n.Arg(0) {
		views = append(views, n)
	}
	n = f(n)
	for _, view := range slices.Backward(views) {
		n = ir.New(view.Def, n)
	}
	return n
}
