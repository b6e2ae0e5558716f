package selection

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/passes"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func param(index int, dims ...int) *ir.Node { return ir.NewParam(dtype.F32, dims, index) }

// lower runs all the passes for a machine that generates code. Params from 10 on are constants.
func lower(outputs ...*ir.Node) *ir.Graph {
	m := *machine.Portable
	m.VectorBytes = 32
	params := Params{FirstConstant: 10, Known: make([]bool, 10)}
	all := append(passes.BeforeSelection(0), Pass(&m, params), passes.AfterSelection)
	g, err := rewrite.Run(context.Background(), ir.NewGraph(outputs), all...)
	if err == nil {
		err = g.Verify()
	}
	if err != nil {
		panic(err)
	}
	return g
}

// work lists the operations that are neither leaves nor views.
func work(g *ir.Graph) string {
	var names []string
	for _, n := range g.Nodes {
		if class := n.Op.Class(); class != ir.Leaf && class != ir.View {
			names = append(names, n.Op.String())
		}
	}
	return strings.Join(names, " ")
}

func TestRewrites(t *testing.T) {
	x, half := param(0, 4, 8), ir.NewParam(dtype.F16, []int{8}, 1)
	repeated := ir.NewBroadcast(param(0, 4), []int{4, 1 << 20}, []int{0})
	for _, c := range []struct {
		name string
		node *ir.Node
		want string
	}{
		{"equal nodes are shared", ir.Apply(ir.Add, ir.Apply(ir.Exp, x), ir.Apply(ir.Exp, x)), "exp add"},
		{"two negations cancel", ir.Apply(ir.Neg, ir.Apply(ir.Neg, x)), ""},
		{"x*1 is x", ir.ApplyConst(ir.Mul, x, 1), ""},
		{"x*0 may be NaN", ir.ApplyConst(ir.Mul, x, 0), "mul"},
		{"x+0 loses -0", ir.ApplyConst(ir.Add, x, 0), "add"},
		{"x-x may be NaN", ir.Apply(ir.Sub, x, x), "sub"},
		{"x/4 is a product", ir.ApplyConst(ir.Div, x, 4), "mul"},
		{"1/3 is not exact", ir.ApplyConst(ir.Div, x, 3), "div"},
		{"2^140 overflows", ir.ApplyConst(ir.Div, x, 0x1p-140), "div"},
		{"widening and back loses nothing", ir.NewCast(ir.Widen(half), dtype.F16), ""},
		{"narrowing and back rounds", ir.Widen(ir.NewCast(x, dtype.F16)), "cast cast"},
		{"an empty part goes", ir.NewConcat(0, param(1, 0, 8), x), ""},
		{"an empty sum is constant", ir.NewReduce(ir.Add, ir.Apply(ir.Exp, param(0, 3, 0)), 1), ""},
		{"repeats have one maximum", ir.NewReduce(ir.Max, repeated, 1), ""},
		{"a composite decomposes", ir.AlongAxis(ir.Softmax, x, 1), "reduce sub exp-nonpositive reduce div mul"},
		{"a matrix read once is not packed", ir.NewDot(param(1, 8), x, 0), "mul reduce"},
		{"a constant matrix is", ir.NewDot(param(1, 8), param(10, 4, 8), 0), "dot"},
		{"an index check outlives its user", ir.NewGather(ir.Like(x, 1), []int{-1, 1}, []int{0},
			ir.NewCheckIndex(ir.NewParam(dtype.I32, []int{2, 8}, 1), 4, 1)), "checkindex"},
	} {
		g := lower(c.node)
		if out := g.Outputs[0]; work(g) != c.want || out.DType != c.node.DType || !slices.Equal(out.Dims, c.node.Dims) {
			t.Errorf("%s: want %q giving %v%v, got\n%v", c.name, c.want, c.node.DType, c.node.Dims, g)
		}
	}
}

func TestOutputsAreDistinctAndNotParams(t *testing.T) {
	x := param(0, 3)
	outputs := lower(x, ir.Apply(ir.Exp, x), ir.Apply(ir.Exp, x)).Outputs
	if outputs[0].Op == ir.Param || outputs[1] == outputs[2] {
		t.Errorf("the outputs are %v, %p and %p", outputs[0].Op, outputs[1], outputs[2])
	}
}

func TestAttentionIsRecognised(t *testing.T) {
	q, k, values := param(0, 2, 5, 8), param(1, 2, 7, 8), ir.SwapLast(param(2, 2, 7, 3))
	scores := ir.Apply(ir.Add, ir.ApplyConst(ir.Mul, ir.NewDot(q, k, 1), 0.125), param(3, 2, 5, 7))
	weights := ir.AlongAxis(ir.Softmax, scores, 2)
	result := ir.NewDot(weights, values, 1)
	if g := lower(result); work(g) != "attention" {
		t.Errorf("want one attention, got\n%v", g)
	}
	for name, g := range map[string]*ir.Graph{
		"the weights are a result too":    lower(result, weights),
		"the softmax is over the queries": lower(ir.NewDot(ir.AlongAxis(ir.Softmax, scores, 1), values, 1)),
	} {
		if g.HasOp(ir.Attention) {
			t.Errorf("%s, so this is not attention:\n%v", name, g)
		}
	}
}

func TestLongReductionsAreSplit(t *testing.T) {
	for _, c := range []struct{ dims, axes []int }{
		{[]int{1 << 24}, []int{0}},
		{[]int{1_000_003}, []int{0}},
		{[]int{100_003, 3}, []int{0}},
		{[]int{301, 2, 100_003}, []int{0, 2}},
	} {
		g := lower(ir.NewReduce(ir.Add, param(0, c.dims...), c.axes...))
		for _, n := range g.Nodes {
			if n.Op == ir.Reduce && n.Arg(0).Count()/n.Count() > longestChain*mostAccumulators {
				t.Errorf("%v: node %d is still long in\n%v", c, n.ID, g)
			}
		}
		if want := ir.Pick(c.dims, ir.OtherAxes(len(c.dims), c.axes...)); !slices.Equal(g.Outputs[0].Dims, want) {
			t.Errorf("%v: the result has sizes %v, want %v", c, g.Outputs[0].Dims, want)
		}
	}
}
