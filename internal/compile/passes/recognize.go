package passes

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// composites finds the operations that have been written out, by hand or by an exporter.
// A batch norm needs no row: like any elementwise work, it runs in the step of the convolution before it.
var composites = rewrite.NewTable(
	row(product(anyX, number(0.5), add(number(1), op(ir.Erf, anyY).UsedOnce())), gelu),
	row(product(anyX, number(0.5), add(number(1), op(ir.Tanh, anyY).UsedOnce())), geluTanh),
	row(mul(anyX, op(ir.Sigmoid, anyX).UsedOnce()), silu),
	row(op(ir.Div, anyX, perRow(rootMeanSquare)), norm),
	row(mul(anyX, perRow(inAnyShape(op(ir.Div, number(1), rootMeanSquare)))), norm),
	row(op(ir.Dot, anyX.UsedOnce()), attention),
)

func mayHaveComposites(g *ir.Graph) bool {
	telltales := []ir.Op{ir.Softmax, ir.Erf, ir.Tanh, ir.Sigmoid, ir.Sqrt}
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return slices.Contains(telltales, n.Op) })
}

// recognize applies composites. It leaves one alone if a gradient needs its parts, which would be computed twice.
func recognize(ctx context.Context, g *ir.Graph) (*ir.Graph, error) {
	users, seen := countUsers(g), make([]bool, len(g.Nodes))
	m := rewrite.Matcher{Uses: map[*ir.Node]int{}}
	rule := func(n *ir.Node) *ir.Node {
		if seen[n.ID] {
			return nil // part of a replacement, which comes back with the same ID
		}
		seen[n.ID] = true
		if n.DType != dtype.F32 && n.DType != dtype.F64 {
			return nil
		}
		original := g.Nodes[n.ID]
		for i, arg := range original.Args() {
			m.Uses[n.Arg(i)] = users[arg.ID]
		}
		composite := m.Rewrite(composites, n)
		if composite != nil && original.Source != nil {
			original.Source = absorbing(n, composite)
		}
		return composite
	}
	return rewrite.Apply(ctx, g, rule, simplifier())
}

// countUsers returns, by ID, how often each node is an argument or an output.
func countUsers(g *ir.Graph) []int {
	users := make([]int, len(g.Nodes))
	for _, n := range g.Nodes {
		for _, arg := range n.Args() {
			users[arg.ID]++
		}
	}
	for _, n := range g.Outputs {
		users[n.ID]++
	}
	return users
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

// beneathViews replaces what n rearranges by f of it, which has the same sizes.
func beneathViews(n *ir.Node, f func(source *ir.Node) *ir.Node) *ir.Node {
	var views []*ir.Node
	for ; isRearrangement(n); n = n.Arg(0) {
		views = append(views, n)
	}
	n = f(n)
	for _, view := range slices.Backward(views) {
		def := view.Def
		def.DType = n.DType
		n = ir.New(def, n)
	}
	return n
}
