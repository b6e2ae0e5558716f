package attention_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

func TestKeysAndValuesOfEightBits(t *testing.T) {
	graphtest.AgainstPortable(t, 12, func(g *graphtest.Graph) []tensor {
		g.Rounds = true
		queries, keys, width := graphtest.Pick(g, 1, 1, 20), graphtest.Pick(g, 5, 300), graphtest.Pick(g, 8, 20, 64)
		// These bytes are all below 2, and the subnormals are among them.
		stored := func() tensor {
			magnitudes, signs := g.Dense(tenon.U8, 0, 64, 2, keys, width), g.Dense(tenon.U8, 0, 2, 2, keys, width)
			return magnitudes.Add(signs.MulScalar(128)).BitCast(tenon.F8E4M3FN).Cast(tenon.F32)
		}
		q := g.Input(tenon.F32, 2, queries, width)
		return []tensor{tenon.Attention(q, stored(), stored(), 1, 1, 2, tenon.AttentionOptions{})}
	})
}

// With one key, the result is its value.
func TestEveryEightBitValue(t *testing.T) {
	graphtest.AgainstPortable(t, 4, func(g *graphtest.Graph) []tensor {
		v := g.Dense(tenon.U8, 0, 256, 16, 1, 256).BitCast(tenon.F8E4M3FN).Cast(tenon.F32)
		q, k := tenon.Full(tenon.NewShape(tenon.F32, 16, 1, 8), 0), g.Dense(tenon.F32, -1, 1, 16, 1, 8)
		return []tensor{tenon.Attention(q, k, v, 1, 1, 2, tenon.AttentionOptions{})}
	})
}
