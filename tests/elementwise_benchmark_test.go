package tenon_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
)

// BenchmarkElementwise times one thread on operands that fit in the cache.
func BenchmarkElementwise(b *testing.B) {
	type T = tenon.Tensor
	const count = 1 << 16
	unary := func(f func(T) T) func(x, _ T) T { return func(x, _ T) T { return f(x) } }
	rng := func(x T) tenon.RNG { return tenon.RNG{State: x.Index(0, 0).Cast(tenon.U64)} }
	for _, c := range []struct {
		name string
		dt   tenon.DType
		f    func(x, y T) T
	}{
		{"Exp", tenon.F32, unary(T.Exp)},
		{"Sin", tenon.F32, unary(T.Sin)},
		{"Sin", tenon.F64, unary(T.Sin)},
		{"Tan", tenon.F32, unary(T.Tan)},
		{"Atan2", tenon.F32, T.Atan2},
		{"Pow", tenon.F32, T.Pow},
		{"Mod", tenon.F32, T.Mod},
		{"FloorDiv", tenon.I32, T.FloorDiv},
		{"FloorDiv", tenon.I64, T.FloorDiv},
		{"OnesCount", tenon.I32, unary(T.OnesCount)},
		{"Uniform", tenon.F32, unary(func(x T) T { return drawn(rng(x).Uniform(x.Shape(), 0, 1)) })},
		{"Normal", tenon.F32, unary(func(x T) T { return drawn(rng(x).Normal(x.Shape(), 0, 1)) })},
		{"Dropout", tenon.F32, unary(func(x T) T { return x.Mul(drawn(rng(x).Bernoulli(x.Shape(), 0.9))).MulScalar(1 / 0.9) })},
	} {
		b.Run(c.name+"/"+c.dt.String(), func(b *testing.B) {
			x, next := tenon.NewRNG(1).Uniform(tenon.NewShape(c.dt, count), 1, 20)
			operands := [2]T{x, drawn(next.Uniform(x.Shape(), 1, 20))}
			mustSucceed(b, tenon.Eval(b.Context(), operands))
			f := tenon.Compile(func(in [2]T) T { return c.f(in[0], in[1]) }, tenon.Threads(1))
			for b.Loop() {
				result, err := f.Call(b.Context(), operands)
				mustSucceed(b, err)
				tenon.Release(result)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/count, "ns/element")
		})
	}
}
