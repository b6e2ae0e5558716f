package native_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
)

// longSize reaches past one block of whatever it sizes.
func (g *graph) longSize() int { return pick(g, 97, 192, 257, 300, 515, 1025, 1100, 2100) }

// sizesWithin returns sizes, some of them long, whose product stays under a limit.
func (g *graph) sizesWithin(limit, rank int) []int {
	for {
		sizes := make([]int, rank)
		for i := range sizes {
			if sizes[i] = max(g.size(), 1); g.chance(3) {
				sizes[i] = g.longSize()
			}
		}
		if count(sizes) <= limit {
			return sizes
		}
	}
}

func TestRandomProducts(t *testing.T) {
	againstPortable(t, *graphCount/5, func(g *graph) []tensor {
		sizes := g.sizesWithin(pick(g, 1<<16, 1<<19, 1<<22), 3)
		dt, batch := pick(g, tenon.F32, tenon.F32, tenon.F32, tenon.F64), pick(g, nil, nil, []int{2}, []int{2, 1})
		operand := func(rows, columns int) tensor {
			stored := pick(g, dt, dt, dt, tenon.BF16, tenon.F16, tenon.F8E4M3FN)
			return g.note("operand", g.input(stored, append(pick(g, nil, batch), rows, columns)...)).Cast(dt)
		}
		y := operand(sizes[0], sizes[1]).MatMul(operand(sizes[1], sizes[2]))
		g.made = append(g.made, y)
		for range g.IntN(3) {
			_, y = pick(g, g.binary, g.binary, g.unary, g.choose, g.cast, g.view)(y)
		}
		return []tensor{y}
	})
}

func TestRandomLongLoops(t *testing.T) {
	againstPortable(t, *graphCount/10, func(g *graph) []tensor {
		g.rounds = g.chance(2)
		x := g.input(g.dtype(), pick(g, g.sizesWithin(1<<18, 2), g.sizesWithin(1<<18, 3), []int{2, 70_001})...)
		for range 2 {
			g.made = append(g.made, x)
			name, y := pick(g, g.binary, g.unary, g.reduce, g.reduce, g.view)(x)
			if x = g.note(name, y); x.Rank() == 0 {
				break
			}
		}
		return []tensor{x}
	})
}

// hideKeys sets some of the options that limit what each query sees.
func (g *graph) hideKeys(o *tenon.AttentionOptions, operand func(...int) tensor, batch, queries, keys, maskOneIn int) {
	if o.Causal && g.chance(2) {
		o.QueryStart = g.dense(tenon.I32, -5, keys+5, batch)
	}
	if g.chance(3) {
		o.KeyLength = g.dense(tenon.I64, 0, keys+1, batch)
	}
	if g.chance(3) {
		o.Bias = operand(batch, pick(g, 1, queries), keys)
	}
	if g.chance(maskOneIn) {
		o.Mask = g.input(tenon.Bool, batch, pick(g, 1, queries), keys)
	}
}

func TestRandomAttention(t *testing.T) {
	againstPortable(t, *graphCount/10, func(g *graph) []tensor {
		g.rounds = true
		sizes, batch := g.sizesWithin(1<<14, 2), 1+g.IntN(2)
		queries, keys, features, values := sizes[0], sizes[1], 1+g.IntN(40), 1+g.IntN(40)
		stored := func() tenon.DType { return pick(g, tenon.F32, tenon.F32, tenon.F32, tenon.BF16, tenon.F16) }
		operand := func(sizes ...int) tensor { return g.input(stored(), sizes...).Cast(tenon.F32) }
		q, k, v := operand(batch, queries, features), operand(batch, keys, features), operand(batch, keys, values)
		o := tenon.AttentionOptions{Causal: g.chance(2)}
		g.hideKeys(&o, operand, batch, queries, keys, 3)
		if g.chance(5) {
			spoiled := tenon.Iota(v.Shape(), 1).EqualScalar(float64(keys - 1))
			v = tenon.Where(spoiled, v.Const(math.NaN()), v)
		}
		y := g.note(fmt.Sprint("attention over ", keys), tenon.Attention(q, k, v, 1, 1, 2, o))
		return []tensor{pick(g, y, y.SwapAxes(0, 1), y.SwapAxes(1, 2))}
	})
}
