package attention_test

import (
	"fmt"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

// randomOptions returns q, k and v of several heads, and options with windows, caps, packed sequences and pages.
func randomOptions(g *graphtest.Graph) (operands []tensor, o tenon.AttentionOptions) {
	g.Rounds = true
	groups, heads := 1+g.IntN(2), graphtest.Pick(g, 1, 3)
	queries, keys := graphtest.Pick(g, 1, 1, 5, 17, 70, 130), graphtest.Pick(g, 1, 9, 100, 300)
	features, values := graphtest.Pick(g, 3, 8, 20, 64), graphtest.Pick(g, 1, 16, 40)
	operand := func(sizes ...int) tensor {
		return g.Input(graphtest.Pick(g, tenon.F32, tenon.F32, tenon.BF16, tenon.F16), sizes...).Cast(tenon.F32)
	}
	o = tenon.AttentionOptions{
		Scale: 0.02, Causal: g.Chance(2),
		Window: graphtest.Pick(g, 0, 1, 20, 150), Softcap: graphtest.Pick(g, 0, 0, 0.5),
	}
	packed, paged := g.Chance(2), g.Chance(2)
	rows, keyAxes := groups, []int{groups, 1, keys}
	if packed {
		rows = min(1+g.IntN(6), queries)
		o.Lengths = g.Dense(tenon.I32, 0, queries/rows+1, rows)
	}
	if paged {
		pages, pageSize := 1+g.IntN(9), graphtest.Pick(g, 1, 5, 16, 100)
		entries := keys/pageSize + 1
		o.Pages = g.Dense(graphtest.Pick(g, tenon.I32, tenon.I64), -pages, pages, rows, entries)
		keys, keyAxes = entries*pageSize, []int{pages, groups, 1, pageSize}
	}
	longest := keys
	if packed && !paged {
		longest = keys / rows
	}
	if packed || g.Chance(2) {
		o.KeyLength = g.Dense(tenon.I64, 0, longest+1, rows)
	}
	if (o.Causal || o.Window > 0) && g.Chance(2) {
		o.QueryStart = g.Dense(tenon.I32, -5, longest+5, rows)
	}
	takesMasks := !packed || !paged
	if takesMasks && g.Chance(3) {
		o.Bias = operand(graphtest.Pick(g, 1, queries), keys)
	}
	if takesMasks && g.Chance(3) {
		o.Mask = g.Input(tenon.Bool, graphtest.Pick(g, 1, queries), keys)
	}
	q := operand(groups, heads, queries, features)
	g.Note(fmt.Sprintf("window %d, cap %v, packed %v, paged %v", o.Window, o.Softcap, packed, paged), q)
	return []tensor{q, operand(append(keyAxes, features)...), operand(append(keyAxes, values)...)}, o
}

func TestRandomOptions(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/8, func(g *graphtest.Graph) []tensor {
		x, o := randomOptions(g)
		return []tensor{tenon.Attention(x[0], x[1], x[2], -2, -2, -1, o)}
	})
}

func TestGradientsOfRandomOptions(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/20, func(g *graphtest.Graph) []tensor {
		x, o := randomOptions(g)
		y, pull := tenon.VJP(func(x []tensor) tensor { return tenon.Attention(x[0], x[1], x[2], -2, -2, -1, o) }, x)
		return pull(g.Input(tenon.F32, y.Shape().Sizes()...))
	})
}
