package tenon_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tenon-ml/tenon"
)

func randomIndices(count, below int) tenon.Tensor {
	random, indices := rand.New(rand.NewPCG(1, 2)), make([]int64, count)
	for i := range indices {
		indices[i] = random.Int64N(int64(below))
	}
	return tenon.FromSlice(indices)
}

// atTwoSizes times what prepare returns for n and 10n elements.
func atTwoSizes(b *testing.B, name string, prepare func(b *testing.B, n int) func() tenon.Tensor) {
	for _, n := range []int{400_000, 4_000_000} {
		b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
			run := prepare(b, n)
			for b.Loop() {
				result := run()
				mustSucceed(b, tenon.Eval(b.Context(), result))
				tenon.Release(result)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(n), "ns/element")
		})
	}
}

func BenchmarkIndexing(b *testing.B) {
	atTwoSizes(b, "copy", func(_ *testing.B, n int) func() tenon.Tensor { return counting(seq.Of(n)).Neg })
	for _, width := range []int{1, 16, 400} {
		atTwoSizes(b, fmt.Sprint("gather-", width), func(_ *testing.B, n int) func() tenon.Tensor {
			table, rows := counting(key.Of(n/width), d.Of(width)), randomIndices(n/width, n/width).Named(seq)
			return func() tenon.Tensor { return table.Take(key, rows) }
		})
		atTwoSizes(b, fmt.Sprint("scatter-add-", width), func(_ *testing.B, n int) func() tenon.Tensor {
			updates, rows := counting(seq.Of(n/width), d.Of(width)), randomIndices(n/width, n/width).Named(seq)
			zeros := tenon.Zeros(tenon.F32, n/width, width).Named(key, d)
			return func() tenon.Tensor { return zeros.Scatter(key, rows, updates, tenon.Tensor.Add) }
		})
	}
	halfTrue := func(b *testing.B, n int) tenon.Tensor {
		mask := randomIndices(n, 2).Cast(tenon.Bool).Reshape(tenon.Auto, 500)
		mustSucceed(b, tenon.Eval(b.Context(), mask))
		return mask
	}
	atTwoSizes(b, "nonzero", func(b *testing.B, n int) func() tenon.Tensor { return halfTrue(b, n).Nonzero })
	atTwoSizes(b, "masked-select", func(b *testing.B, n int) func() tenon.Tensor {
		x, mask := tenon.FromSlice(make([]float32, n), tenon.Auto, 500), halfTrue(b, n)
		return func() tenon.Tensor { return x.MaskedSelect(mask) }
	})
}

func BenchmarkDonatedDynamicUpdate(b *testing.B) {
	update := tenon.Compile(func(in [3]tenon.Tensor) tenon.Tensor { return in[0].DynamicUpdate(in[1], seq.At(in[2])) })
	for _, length := range []int{100, 1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			cache := tenon.Zeros(tenon.F32, 4, length, 64).Named(head, seq, feature)
			token, position := counting(head.Of(4), seq.Of(1), feature.Of(64)), tenon.FromSlice([]int{length / 2}).Reshape()
			step := func() {
				var err error
				if cache, err = update.Call(b.Context(), [3]tenon.Tensor{tenon.Donate(cache), token, position}); err != nil {
					b.Fatal(err)
				}
			}
			step()
			for b.Loop() {
				step()
			}
		})
	}
}
