package native_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
)

func TestRandomAttentionGradients(t *testing.T) {
	againstPortable(t, *graphCount/20, func(g *graph) []tensor {
		g.rounds = true
		sizes, batch := g.sizesWithin(1<<14, 2), 1+g.IntN(2)
		queries, keys, features, values := sizes[0], sizes[1], 1+g.IntN(pick(g, 20, 80)), 1+g.IntN(pick(g, 20, 80))
		operand := func(sizes ...int) tensor {
			return g.input(pick(g, tenon.F32, tenon.F32, tenon.F32, tenon.BF16, tenon.F16), sizes...).Cast(tenon.F32)
		}
		q, k, v := operand(batch, queries, features), operand(batch, keys, features), operand(batch, keys, values)
		o := tenon.AttentionOptions{Causal: g.chance(2), Scale: 0.02}
		g.hideKeys(&o, operand, batch, queries, keys, 2)
		if g.chance(3) {
			spoil := func(x tensor) tensor {
				last := tenon.Iota(x.Shape(), 1).EqualScalar(float64(x.Size(1) - 1))
				return pick(g, x, tenon.Where(last, x.Const(math.NaN()), x))
			}
			q, k, v = spoil(q), spoil(k), spoil(v)
		}
		y, pull := tenon.VJP(func(x []tensor) tensor { return tenon.Attention(x[0], x[1], x[2], 1, 1, 2, o) }, []tensor{q, k, v})
		g.note(fmt.Sprint("attention over ", keys), y)
		return pull(operand(batch, queries, values))
	})
}
