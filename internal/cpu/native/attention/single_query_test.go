package native_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
)

func TestRandomAttentionOfOneQuery(t *testing.T) {
	againstPortable(t, *graphCount/8, func(g *graph) []tensor {
		g.rounds = true
		groups, heads, keys := 1+g.IntN(3), pick(g, 1, 3, 7, 20), pick(g, 1, 5, 16, 128, 129, 400)
		features, values := pick(g, 8, 16, 20, 64), pick(g, 1, 16, 40, 70)
		operand := func(sizes ...int) tensor {
			return g.dense(pick(g, tenon.F32, tenon.F32, tenon.BF16, tenon.F16), -3, 4, sizes...).Cast(tenon.F32)
		}
		shared := pick(g, 1, 1, heads)
		q, k, v := g.input(tenon.F32, groups, heads, 1, features), operand(groups, shared, keys, features), operand(groups, shared, keys, values)
		o := tenon.AttentionOptions{Causal: g.chance(2)}
		if o.Causal && g.chance(2) {
			o.QueryStart = g.dense(tenon.I32, -2, keys+2, groups, pick(g, 1, 1, heads))
		}
		if g.chance(2) {
			o.KeyLength = g.dense(tenon.I64, 0, keys+1, groups, 1)
		}
		if g.chance(3) {
			o.Bias = operand(groups, pick(g, 1, heads), 1, keys)
		}
		if g.chance(3) {
			o.Mask = g.dense(tenon.I32, 0, 3, groups, pick(g, 1, heads), 1, keys).GreaterScalar(pick(g, 0.0, 0, 5))
		}
		spoil := func(x tensor) tensor {
			return tenon.Where(tenon.Iota(x.Shape(), 2).EqualScalar(float64(keys-1)), x.Const(math.NaN()), x)
		}
		switch g.IntN(6) {
		case 0:
			k = spoil(k)
		case 1:
			v = spoil(v)
		}
		y := g.note(fmt.Sprint("attention over ", keys), tenon.Attention(q, k, v, 2, 2, 3, o))
		return []tensor{pick(g, y, y.SwapAxes(0, 1), y.SwapAxes(1, 3))}
	})
}
