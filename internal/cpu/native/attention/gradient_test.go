package attention_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

func TestRandomAttentionGradients(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/20, func(g *graphtest.Graph) []tensor {
		g.Rounds = true
		sizes, batch := g.SizesWithin(1<<14, 2), 1+g.IntN(2)
		queries := sizes[0]
		keys := sizes[1]
		features := 1 + g.IntN(graphtest.Pick(g, 20, 80))
		values := 1 + g.IntN(graphtest.Pick(g, 20, 80))
		operand := func(sizes ...int) tensor {
			stored := graphtest.Pick(g, tenon.F32, tenon.F32, tenon.F32, tenon.BF16, tenon.F16)
			return g.Input(stored, sizes...).Cast(tenon.F32)
		}
		q := operand(batch, queries, features)
		k := operand(batch, keys, features)
		v := operand(batch, keys, values)
		o := tenon.AttentionOptions{Causal: g.Chance(2), Scale: 0.02}
		g.HideKeys(&o, operand, batch, queries, keys, 2)
		if g.Chance(3) {
			spoil := func(x tensor) tensor {
				last := tenon.Iota(x.Shape(), 1).EqualScalar(float64(x.Size(1) - 1))
				return graphtest.Pick(g, x, tenon.Where(last, x.Const(math.NaN()), x))
			}
			q, k, v = spoil(q), spoil(k), spoil(v)
		}
		y, pull := tenon.VJP(func(x []tensor) tensor {
			return tenon.Attention(x[0], x[1], x[2], 1, 1, 2, o)
		}, []tensor{q, k, v})
		g.Note(fmt.Sprint("attention over ", keys), y)
		return pull(operand(batch, queries, values))
	})
}
