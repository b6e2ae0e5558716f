package attention_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

func TestRandomAttentionOfOneQuery(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/8, func(g *graphtest.Graph) []tensor {
		g.Rounds = true
		groups := 1 + g.IntN(3)
		heads := graphtest.Pick(g, 1, 3, 7, 20)
		keys := graphtest.Pick(g, 1, 5, 16, 128, 129, 400)
		features, values := graphtest.Pick(g, 8, 16, 20, 64), graphtest.Pick(g, 1, 16, 40, 70)
		operand := func(sizes ...int) tensor {
			stored := graphtest.Pick(g, tenon.F32, tenon.F32, tenon.BF16, tenon.F16)
			return g.Dense(stored, -3, 4, sizes...).Cast(tenon.F32)
		}
		shared := graphtest.Pick(g, 1, 1, heads)
		q := g.Input(tenon.F32, groups, heads, 1, features)
		k := operand(groups, shared, keys, features)
		v := operand(groups, shared, keys, values)
		o := tenon.AttentionOptions{Causal: g.Chance(2)}
		if o.Causal && g.Chance(2) {
			o.QueryStart = g.Dense(tenon.I32, -2, keys+2, groups, graphtest.Pick(g, 1, 1, heads))
		}
		if g.Chance(2) {
			o.KeyLength = g.Dense(tenon.I64, 0, keys+1, groups, 1)
		}
		if g.Chance(3) {
			o.Bias = operand(groups, graphtest.Pick(g, 1, heads), 1, keys)
		}
		if g.Chance(3) {
			levels := g.Dense(tenon.I32, 0, 3, groups, graphtest.Pick(g, 1, heads), 1, keys)
			o.Mask = levels.GreaterScalar(graphtest.Pick(g, 0.0, 0, 5))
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
		y := g.Note(fmt.Sprint("attention over ", keys), tenon.Attention(q, k, v, 2, 2, 3, o))
		return []tensor{graphtest.Pick(g, y, y.SwapAxes(0, 1), y.SwapAxes(1, 3))}
	})
}
