package graphtest

import (
	"fmt"

	"github.com/tenon-ml/tenon"
)

// inBody returns a random function of x with x's shape. What it makes on the way ends with the body.
func (g *Graph) inBody(x tensor) tensor {
	made := len(g.Made)
	defer func() { g.Made = g.Made[:made] }()
	_, y := Pick(g, g.Binary, g.Choose, g.Unary)(x)
	if x.Rank() > 0 && x.Size(-1) < 40 && g.Chance(2) {
		y = g.Small(y).MatMul(g.Input(x.DType(), x.Size(-1), x.Size(-1)))
		if g.Rounds {
			y = y.MulScalar(1.0 / 64)
		}
	}
	return g.Small(y)
}

func (g *Graph) cond(x tensor) (string, tensor) {
	branch := func() tensor { return g.inBody(x) }
	return "cond", tenon.Cond(g.Dense(tenon.I32, 0, 2).GreaterScalar(0), branch, branch)
}

func (g *Graph) while(x tensor) (string, tensor) {
	return "while", tenon.While(
		func(s [2]tensor) tensor { return s[0].GreaterScalar(0) },
		func(s [2]tensor) [2]tensor { return [2]tensor{s[0].SubScalar(1), g.inBody(s[1])} },
		[2]tensor{g.Dense(tenon.I32, 0, 6), x},
	)[1]
}

func (g *Graph) scan(x tensor) (string, tensor) {
	axis := g.Axis(x)
	if g.Rounds && x.Size(axis) > 6 {
		return "same", x // each step would magnify the last one's rounding
	}
	last, ys := tenon.Scan(func(carry, x tensor) (_, _ tensor) {
		return g.inBody(carry.Add(x)), carry.Maximum(x)
	}, tenon.Full(x.Shape().Remove(axis), 1), x, axis)
	return fmt.Sprint("scan ", axis), Pick(g, last, ys)
}
