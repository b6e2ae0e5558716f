package native_test

import (
	"fmt"

	"github.com/tenon-ml/tenon"
)

func init() { moreSteps = append(moreSteps, (*graph).cond, (*graph).while, (*graph).scan) }

// inBody returns a random function of x with x's shape. What it makes on the way ends with the body.
func (g *graph) inBody(x tensor) tensor {
	made := len(g.made)
	defer func() { g.made = g.made[:made] }()
	_, y := pick(g, g.binary, g.choose, g.unary)(x)
	if x.Rank() > 0 && x.Size(-1) < 40 && g.chance(2) {
		y = g.small(y).MatMul(g.input(x.DType(), x.Size(-1), x.Size(-1)))
		if g.rounds {
			y = y.MulScalar(1.0 / 64)
		}
	}
	return g.small(y)
}

func (g *graph) cond(x tensor) (string, tensor) {
	branch := func() tensor { return g.inBody(x) }
	return "cond", tenon.Cond(g.dense(tenon.I32, 0, 2).GreaterScalar(0), branch, branch)
}

func (g *graph) while(x tensor) (string, tensor) {
	return "while", tenon.While(
		func(s [2]tensor) tensor { return s[0].GreaterScalar(0) },
		func(s [2]tensor) [2]tensor { return [2]tensor{s[0].SubScalar(1), g.inBody(s[1])} },
		[2]tensor{g.dense(tenon.I32, 0, 6), x},
	)[1]
}

func (g *graph) scan(x tensor) (string, tensor) {
	axis := g.axis(x)
	if g.rounds && x.Size(axis) > 6 {
		return "same", x // each step would magnify the last one's rounding
	}
	last, ys := tenon.Scan(func(carry, x tensor) (_, _ tensor) {
		return g.inBody(carry.Add(x)), carry.Maximum(x)
	}, tenon.Full(x.Shape().Remove(axis), 1), x, axis)
	return fmt.Sprint("scan ", axis), pick(g, last, ys)
}
