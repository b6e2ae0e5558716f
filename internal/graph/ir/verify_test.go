package ir

import (
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// sample has, by ID: a param, its transpose, a sum, a loop, and the loop's result.
func sample() *Graph {
	sums := NewReduce(Add, SwapLast(param(2, 3)), 1)
	return NewGraph(NewWhile([]*Node{sums},
		func(state []*Node) *Node { return ApplyConst(Less, NewReduce(Max, state[0], 0), 1) },
		func(state []*Node) []*Node { return []*Node{Apply(Exp, state[0])} }))
}

func TestVerifyFindsWhatAPassMayBreak(t *testing.T) {
	if err := sample().Verify(); err != nil {
		t.Fatal(err)
	}
	for want, damage := range map[string]func(g *Graph){
		"its ID is 7":             func(g *Graph) { g.Nodes[1].ID = 7 },
		"does not come before":    func(g *Graph) { g.Nodes[1].args[0] = g.Nodes[2] },
		"sizes differ":            func(g *Graph) { g.Nodes[1].Attrs = BroadcastAttrs{[]int{0, 1}} },
		"arguments give [f32[2]]": func(g *Graph) { g.Nodes[2].Attrs = ReduceAttrs{Add, []int{0}} },
		"ir.AxisAttrs":            func(g *Graph) { g.Nodes[2].Attrs = AxisAttrs{1} },
		"the carry changes":       func(g *Graph) { g.Nodes[3].args[0] = g.Nodes[1] },
		"in a body, %1 = exp":     func(g *Graph) { g.Nodes[3].Bodies[1].Nodes[1].DType = dtype.F64 },
		"a tuple must be":         func(g *Graph) { g.Nodes[4].Op = Neg },
		"an output, while":        func(g *Graph) { g.Outputs[0] = g.Nodes[3] },
	} {
		g := sample()
		damage(g)
		if err := g.Verify(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheNodesOfAGraphHaveNoCells(t *testing.T) {
	lazy := Apply(Exp, NewConst(dtype.F32, nil, dtype.F32.Literal(1)))
	if lazy.Cell() == nil {
		t.Error("a lazy node has no cell")
	}
	for _, n := range NewGraph([]*Node{lazy}).Nodes {
		if n.Cell() != nil {
			t.Errorf("%v has a cell", n.Op)
		}
	}
}
