package attention_test

import (
	"fmt"
	"testing"

	"github.com/tenon-ml/tenon"
)

// BenchmarkDecodingFromPages reads a cache of Qwen3-0.6B's shape: within the caches, and far beyond them.
func BenchmarkDecodingFromPages(b *testing.B) {
	const pages, groups, heads, keys, width = 128, 8, 2, 32, 128
	for _, layers := range []int{1, 16} {
		b.Run(fmt.Sprint(layers, "-layers"), func(b *testing.B) {
			// As in a language model, these begin as zeros that take no memory.
			fill := tenon.Compile(func(x tensor) tensor { return x.AddScalar(0.5) })
			var pools []tensor
			for range 2 * layers {
				zeros := tenon.Full(tenon.NewShape(tenon.F16, pages, groups, 1, keys, width), 0)
				if err := tenon.Eval(b.Context(), zeros); err != nil {
					b.Fatal(err)
				}
				pool, err := fill.Call(b.Context(), tenon.Donate(zeros))
				if err != nil {
					b.Fatal(err)
				}
				pools = append(pools, pool)
			}
			o := tenon.AttentionOptions{Pages: tenon.Arange(tenon.I32, 0, pages, 1)}
			decode := tenon.Compile(func(pools []tensor) tensor {
				q := tenon.Full(tenon.NewShape(tenon.F32, groups, heads, 1, width), 1)
				for i := 0; i < len(pools); i += 2 {
					q = tenon.Attention(q, pools[i].Cast(tenon.F32), pools[i+1].Cast(tenon.F32), -2, -2, -1, o)
				}
				return q
			})
			b.SetBytes(int64(len(pools) * pools[0].Shape().Bytes()))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := decode.Call(b.Context(), pools); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
