package attention_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

type tensor = tenon.Tensor

func TestRandomAttention(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/10, func(g *graphtest.Graph) []tensor {
		g.Rounds = true
		sizes, batch := g.SizesWithin(1<<14, 2), 1+g.IntN(2)
		queries, keys, features, values := sizes[0], sizes[1], 1+g.IntN(40), 1+g.IntN(40)
		stored := func() tenon.DType {
			return graphtest.Pick(g, tenon.F32, tenon.F32, tenon.F32, tenon.BF16, tenon.F16)
		}
		operand := func(sizes ...int) tensor { return g.Input(stored(), sizes...).Cast(tenon.F32) }
		q := operand(batch, queries, features)
		k := operand(batch, keys, features)
		v := operand(batch, keys, values)
		o := tenon.AttentionOptions{Causal: g.Chance(2)}
		g.HideKeys(&o, operand, batch, queries, keys, 3)
		if g.Chance(5) {
			spoiled := tenon.Iota(v.Shape(), 1).EqualScalar(float64(keys - 1))
			v = tenon.Where(spoiled, v.Const(math.NaN()), v)
		}
		y := g.Note(fmt.Sprint("attention over ", keys), tenon.Attention(q, k, v, 1, 1, 2, o))
		return []tensor{graphtest.Pick(g, y, y.SwapAxes(0, 1), y.SwapAxes(1, 2))}
	})
}

// Whole vectors of queries read such a bias four keys at a time.
func TestABiasWithARowForEachQuery(t *testing.T) {
	graphtest.AgainstPortable(t, 8, func(g *graphtest.Graph) []tensor {
		g.Rounds = true
		queries, keys := graphtest.Pick(g, 8, 49, 64, 80), graphtest.Pick(g, 3, 49, 102)
		bias := g.Dense(tenon.F32, -3, 3, queries, keys)
		for i, special := range []float64{math.Inf(-1), math.NaN()} {
			at := tenon.Iota(bias.Shape(), 0).EqualScalar(float64(i)).And(tenon.Iota(bias.Shape(), 1).EqualScalar(2))
			bias = tenon.Where(at, bias.Const(special), bias)
		}
		q, k := g.Dense(tenon.F32, -1, 2, queries, 5), g.Dense(tenon.F32, -1, 2, keys, 5)
		return []tensor{tenon.Attention(q, k, k, 0, 0, 1, tenon.AttentionOptions{Bias: bias})}
	})
}
