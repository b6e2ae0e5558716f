package autodiff

import "github.com/tenon-ml/tenon/internal/graph/ir"

// Each backward form here is a few passes over one row, which the planner makes one kernel.

func pullSoftmax(s *step, g *ir.Node, _ int) *ir.Node {
	return mul(s.Node, sub(g, sumAlong(mul(g, s.Node), s.Axis())))
}

func pullLogSoftmax(s *step, g *ir.Node, _ int) *ir.Node {
	return sub(g, mul(ir.Apply(ir.ExpNonPositive, s.Node), sumAlong(g, s.Axis())))
}

// pullNorm works the row's statistics out again. Sharing them would split the forward kernel to store them.
func pullNorm(s *step, g *ir.Node, i int) *ir.Node {
	if i != 0 {
		refuse(s.Node, "has no gradient for its epsilon")
	}
	x, axis := ir.NewBarrier(s.args[0]), s.Axis()
	spread := func(perRow *ir.Node) *ir.Node { return ir.Restore(perRow, s.Dims, axis) }
	direct := g
	if s.Op == ir.LayerNorm {
		x, direct = sub(x, spread(ir.Mean(x, axis))), sub(g, spread(ir.Mean(g, axis)))
	}
	variance := ir.Mean(square(x), axis)
	variance = add(variance, ir.NewBroadcast(s.args[1], variance.Dims, nil))
	along := div(ir.Mean(mul(g, x), axis), variance)
	return mul(sub(direct, mul(x, spread(along))), spread(div(ir.Like(variance, 1), ir.Apply(ir.Sqrt, variance))))
}

func pullAttention(s *step, cotangents []*ir.Node) []*ir.Node {
	const bias = 4 // its place among the arguments, when there is one
	active, pulled := ir.UnpackAttention(&s.Def, s.active), make([]*ir.Node, len(s.args))
	if active.Scale {
		refuse(s.Node, "has no gradient for its scale")
	}
	if ir.UnpackAttention(&s.Def, s.args).Pages != nil {
		gathered := func(args []*ir.Node) []*ir.Node {
			return one(ir.NewAttention(ir.GatherPages(ir.UnpackAttention(&s.Def, args)), s.AttentionForm()))
		}
		return pullThrough(gathered, s.args, s.active, cotangents)
	}
	copy(pulled, ir.NewAttentionGrad(&s.Def, s.args, s.Node, cotangents[0]))
	if active.Bias {
		_, pulled[bias] = ir.AttentionScoreGrad(ir.UnpackAttention(&s.Def, s.args), s.Node, cotangents[0])
	}
	return pulled
}
