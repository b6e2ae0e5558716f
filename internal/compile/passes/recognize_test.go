package passes

import (
	"math"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func param(index int, dims ...int) *ir.Node { return ir.NewParam(dtype.F32, dims, index) }

func recognized(t *testing.T, outputs ...*ir.Node) *ir.Graph {
	t.Helper()
	g, err := rewrite.Run(t.Context(), ir.NewGraph(outputs), BeforeSelection(0)...)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestFunctionsAreRecognised(t *testing.T) {
	x, y, wide := param(0, 6, 6), param(1, 6, 6), ir.NewParam(dtype.F64, []int{6}, 2)
	mul := func(a, b *ir.Node) *ir.Node { return ir.Apply(ir.Mul, a, b) }
	times := func(a *ir.Node, v float64) *ir.Node { return ir.ApplyConst(ir.Mul, a, v) }
	gate := func(op ir.Op, a *ir.Node) *ir.Node { return ir.ApplyConst(ir.Add, ir.Apply(op, a), 1) }
	erf := gate(ir.Erf, ir.ApplyConst(ir.Div, x, math.Sqrt2))
	tanh := func(cubic float64) *ir.Node {
		return gate(ir.Tanh, times(ir.Apply(ir.Add, x, times(ir.ApplyConst(ir.Pow, x, 3), cubic)), 0.7978845608))
	}
	root := func(a *ir.Node, axis int) *ir.Node {
		return ir.Apply(ir.Sqrt, ir.ApplyConst(ir.Add, ir.Mean(ir.ApplyConst(ir.Pow, a, 2), axis), 1e-5))
	}
	over := func(a, divisor *ir.Node, axis int) *ir.Node {
		return ir.Apply(ir.Div, a, ir.Restore(divisor, a.Dims, axis))
	}
	centered := func(axis int) *ir.Node { return ir.Apply(ir.Sub, x, ir.Restore(ir.Mean(x, axis), x.Dims, axis)) }
	for _, c := range []struct {
		name string
		node *ir.Node
		want ir.Op
	}{
		{"GELU, halved last", times(mul(x, erf), 0.5), ir.Gelu},
		{"GELU, halved first", mul(erf, ir.ApplyConst(ir.Div, x, 2)), ir.Gelu},
		{"GELU's gate on another value", times(mul(y, erf), 0.5), ir.Mul},
		{"GELU, not halved", times(mul(x, erf), 0.6), ir.Mul},
		{"GELU with too few digits for F64", times(mul(wide, gate(ir.Erf, times(wide, 0.70710678))), 0.5), ir.Mul},
		{"GELU by tanh", mul(times(x, 0.5), tanh(0.044715)), ir.GeluTanh},
		{"another cubic", mul(times(x, 0.5), tanh(0.0447)), ir.Mul},
		{"SiLU", mul(ir.Apply(ir.Sigmoid, x), x), ir.Silu},
		{"a sigmoid of another value", mul(ir.Apply(ir.Sigmoid, y), x), ir.Mul},
		{"RMSNorm", over(x, root(x, 0), 0), ir.RMSNorm},
		{"RMSNorm by a reciprocal", mul(x, ir.Restore(ir.Apply(ir.Div, ir.Like(root(x, 1), 1), root(x, 1)), x.Dims, 1)), ir.RMSNorm},
		{"rows over the columns' roots", over(x, root(x, 0), 1), ir.Div},
		{"over the root of another value", over(x, root(y, 1), 1), ir.Div},
		{"LayerNorm", over(centered(1), root(centered(1), 1), 1), ir.LayerNorm},
		{"centered along another axis", over(centered(0), root(centered(0), 1), 1), ir.RMSNorm},
	} {
		if g := recognized(t, c.node); g.Outputs[0].Op != c.want {
			t.Errorf("%s: want %v, got\n%v", c.name, c.want, g)
		}
	}
	sigmoid := ir.Apply(ir.Sigmoid, x)
	if g := recognized(t, mul(x, sigmoid), sigmoid); g.HasOp(ir.Silu) {
		t.Errorf("the sigmoid is computed twice in\n%v", g)
	}
}
