package main

import (
	"math/rand/v2"
	"testing"

	"github.com/tenon-ml/tenon"
)

// BenchmarkBlock shows what Compile saves.
func BenchmarkBlock(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 2))
	block, x := NewBlock(rng, 384, heads), random(rng, 1, Seq.Of(128), D.Of(384))
	compiled := tenon.Compile(block.Apply)
	run := func(name string, apply func() (tenon.Tensor, error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				y, err := apply()
				if tenon.Release(y); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("compiled", func() (tenon.Tensor, error) { return compiled.Call(b.Context(), x) })
	run("lazy", func() (tenon.Tensor, error) {
		y := block.Apply(x)
		return y, tenon.Eval(b.Context(), y)
	})
}
