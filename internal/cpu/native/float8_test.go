package native_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

var float8Types = []tenon.DType{tenon.F8E4M3FN, tenon.F8E4M3FNUZ, tenon.F8E4M3B11FNUZ, tenon.F8E5M2, tenon.F8E5M2FNUZ}

// requireSameBits compares a generated loop's result with portable's.
func requireSameBits(t *testing.T, what string, build func() tensor) {
	t.Helper()
	requireLoops(t, 1, build())
	got, err := tenon.Bytes(build())
	want, _ := tenon.Bytes(onPortable(t, build))
	if err != nil || !bytes.Equal(got, want) {
		at := 0
		for at < len(got) && got[at] == want[at] {
			at++
		}
		t.Errorf("%s to %v differs from byte %d on, or %v", what, build().DType(), at, err)
	}
}

func TestFloat8HasPortablesBits(t *testing.T) {
	// Every tie between 8-bit floats is a BF16. Each comes with its neighbours in F64 and in F32.
	var values []float64
	for pattern := uint32(0); pattern < 1<<16; pattern += 4 {
		v := float64(math.Float32frombits(pattern << 16))
		values = append(values, v, v*(1+0x1p-40), v*(1-0x1p-40), v*(1+0x1p-23), v*(1-0x1p-23))
	}
	patterns := make([]uint8, 256)
	for i := range patterns {
		patterns[i] = uint8(i)
	}
	eachGenerator(t, func(t *testing.T) {
		for _, dt := range float8Types {
			for _, from := range []tenon.DType{tenon.F64, tenon.F32, tenon.I32} {
				x := onPortable(t, func() tensor { return tenon.FromSlice(values).Cast(from) })
				requireSameBits(t, from.String(), func() tensor { return x.Cast(dt) })
			}
			all := onPortable(t, func() tensor { return tenon.FromSlice(patterns).BitCast(dt) })
			numbers := func(x tensor) tensor { return tenon.Where(x.IsNaN(), x.Const(7), x) }
			requireSameBits(t, "a copy", func() tensor { return all.Reverse() })
			requireSameBits(t, "a bit cast", func() tensor { return all.BitCast(tenon.I8).Not().BitCast(dt) })
			requireSameBits(t, dt.String(), func() tensor { return numbers(all.Cast(tenon.F32)) })
			requireSameBits(t, "rounding up", func() tensor { return numbers(all.Ceil()) })
			requireSameBits(t, "a product", func() tensor { return numbers(all.Unsqueeze(1).Mul(all)) })
			requireSameBits(t, "a maximum", func() tensor { return numbers(all.Unsqueeze(1).Maximum(all)) })
		}
	})
}

func TestRandomGraphsOfFloat8(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/10, func(g *graphtest.Graph) []tensor {
		dt, sizes := graphtest.Pick(g, float8Types...), g.SizesWithin(1<<15, 3)
		x := g.Input(dt, sizes[0], sizes[1])
		switch g.IntN(5) {
		case 0:
			return []tensor{x.MatMul(g.Input(dt, sizes[1], sizes[2]))}
		case 1:
			return []tensor{x.Cast(tenon.F32).MatMul(g.Input(dt, sizes[1], sizes[2]).Cast(tenon.F32))}
		case 2:
			groups := graphtest.Pick(g, 1, sizes[0])
			kernel := g.Input(dt, 2*groups, sizes[0]/groups, 3)
			return []tensor{x.Unsqueeze(0).Conv(kernel, tenon.ConvOptions{Padding: []int{1}, Groups: groups})}
		}
		g.Made = []tensor{x}
		return []tensor{g.Note(graphtest.Pick(g, g.Binary, g.Reduce, g.View, g.Choose, g.Order, g.Update)(x))}
	})
}

func TestRandomBatchesOfTinyProducts(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/15, func(g *graphtest.Graph) []tensor {
		dt, batch := g.DType(), 10+g.IntN(100)
		rows, depth, columns := 1+g.IntN(9), graphtest.Pick(g, 1+g.IntN(9), 1+g.IntN(40)), 1+g.IntN(9)
		return []tensor{g.Input(dt, batch, rows, depth).MatMul(g.Input(dt, batch, depth, columns))}
	})
}
