package onnx_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
	"github.com/tenon-ml/tenon/tenontest"
)

// The standard error of a share of so many draws is under 0.004.
const draws = 1 << 14

var nearShare = tenontest.Tolerance{Abs: 0.03}

func runOnce(t *testing.T, inputs tensors, graph ...[]byte) tensors {
	return must(must(onnx.Parse(modelOf(graph...), onnx.Options{})).Run(t.Context(), inputs))
}

func TestBernoulliDrawsEachProbability(t *testing.T) {
	p := tenon.FromSlice([]float32{0, 0.2, 0.9, 1})
	inputs := tensors{"p": p.Unsqueeze(0).Tile(0, draws)}
	y := runOnce(t, inputs, input("p", draws, 4), node("Bernoulli p > y"), output("y"))["y"]
	tenontest.Within(t, y.Mean(0), p, nearShare)
	tenontest.Equal(t, y.Max(0), tenon.FromSlice([]float32{0, 1, 1, 1}))
	tenontest.Equal(t, y.Min(0), tenon.FromSlice([]float32{0, 0, 0, 1}))
}

func TestMultinomialDrawsByLogits(t *testing.T) {
	p := tenon.FromSlice([]float32{0, 0.25, 0.75, 0.6, 0.4, 0}, 2, 3)
	draw := node("Multinomial x > y", intAttribute("sample_size", draws))
	y := runOnce(t, tensors{"x": p.Log().AddScalar(500)}, input("x", 2, 3), draw, output("y"))["y"]
	shares := y.Unsqueeze(2).Equal(tenon.FromSlice([]int32{0, 1, 2})).Cast(tenon.F32).Mean(1)
	tenontest.Within(t, shares, p, nearShare)
	tenontest.Equal(t, shares.EqualScalar(0), p.EqualScalar(0))
}

func TestDropoutInTrainingScalesWhatItKeeps(t *testing.T) {
	const boolean = 9
	x := tenon.Iota(tenon.NewShape(tenon.F32, draws), 0)
	run := func(training bool) tensors {
		return runOnce(t, tensors{"x": x, "on": tenon.Scalar(training)}, input("x", draws), port(11, "on", boolean),
			weight("ratio", 0.75), node("Dropout x ratio on > y mask"), output("y"), output("mask"))
	}
	first, second := run(true), run(true)
	kept := first["mask"].Cast(tenon.F32)
	tenontest.Within(t, kept.Mean(), tenon.Scalar[float32](0.25), nearShare)
	tenontest.Equal(t, first["y"], x.Mul(kept).MulScalar(4))
	both := first["mask"].And(second["mask"]).Cast(tenon.F32).Mean()
	tenontest.Within(t, both, tenon.Scalar[float32](0.25*0.25), nearShare)
	tenontest.Equal(t, run(false)["y"], x)
}
