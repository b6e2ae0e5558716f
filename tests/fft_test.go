package tenon_test

import (
	"fmt"
	"testing"

	"github.com/tenon-ml/tenon"
)

// timeCompiled times f on uniform numbers of the given sizes.
func timeCompiled(b *testing.B, name string, f func(tenon.Tensor) tenon.Tensor, dt tenon.DType, sizes ...int) {
	b.Run(fmt.Sprint(name, sizes), func(b *testing.B) {
		x, _ := tenon.NewRNG(1).Uniform(tenon.NewShape(tenon.F32, sizes...), -1, 1)
		x, compiled := x.Cast(dt), tenon.Compile(f)
		call := func() {
			y, err := compiled.Call(b.Context(), x)
			mustSucceed(b, err)
			tenon.Release(y)
		}
		for call(); b.Loop(); {
			call()
		}
	})
}

func BenchmarkFFT(b *testing.B) {
	for _, n := range []int{10_000, 100_000, 1_000_000, 10_007, 100_003, 1_000_003} {
		timeCompiled(b, "complex", func(x tenon.Tensor) tenon.Tensor { return x.FFT() }, tenon.C64, n)
	}
	for _, n := range []int{400, 512, 1024, 2048} {
		timeCompiled(b, "frames", func(x tenon.Tensor) tenon.Tensor { return x.RFFT() }, tenon.F32, 3000, n)
	}
}

func BenchmarkTriangular(b *testing.B) {
	dominant := func(x tenon.Tensor) tenon.Tensor {
		return x.Add(tenon.Eye(tenon.F32, x.Size(-1)).MulScalar(float64(x.Size(-1))))
	}
	for _, sizes := range [][]int{{1024, 1024}, {1000, 16, 16}} {
		timeCompiled(b, "cholesky", func(x tenon.Tensor) tenon.Tensor { return dominant(x).Cholesky(tenon.CholeskyOptions{}) }, tenon.F32, sizes...)
		timeCompiled(b, "solve", func(x tenon.Tensor) tenon.Tensor {
			return dominant(x).TriangularSolve(x, tenon.TriangularSolveOptions{})
		}, tenon.F32, sizes...)
	}
}

func BenchmarkScan(b *testing.B) {
	const width = 128
	weights, _ := tenon.NewRNG(2).Uniform(tenon.NewShape(tenon.F32, width, 4*width), -0.1, 0.1)
	lstm := func(xs tenon.Tensor) tenon.Tensor {
		zeros := tenon.Zeros(tenon.F32, xs.Size(1), width)
		_, hs := tenon.Scan(func(state [2]tenon.Tensor, x tenon.Tensor) ([2]tenon.Tensor, tenon.Tensor) {
			gates := state[0].MatMul(weights).Add(x).Split(-1, width, width, width, width)
			c := gates[1].Sigmoid().Mul(state[1]).Add(gates[0].Sigmoid().Mul(gates[2].Tanh()))
			h := gates[3].Sigmoid().Mul(c.Tanh())
			return [2]tenon.Tensor{h, c}, h
		}, [2]tenon.Tensor{zeros, zeros}, xs, 0)
		return hs
	}
	timeCompiled(b, "lstm", lstm, tenon.F32, 1000, 1, 4*width)
	timeCompiled(b, "lstm", lstm, tenon.F32, 1000, 16, 4*width)
	for _, steps := range []int{1000, 10_000} {
		timeCompiled(b, "sum", func(xs tenon.Tensor) tenon.Tensor {
			total, _ := tenon.Scan(func(total, x tenon.Tensor) (tenon.Tensor, struct{}) { return total.Add(x), struct{}{} }, xs.Const(0), xs, 0)
			return total
		}, tenon.F32, steps)
	}
}
