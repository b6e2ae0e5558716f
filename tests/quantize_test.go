package tenon_test

import (
	"errors"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

func init() {
	packageFunctions["FromBlocks"], packageFunctions["Precision"] = tenon.FromBlocks, tenon.Precision
}

var bitsOfFormats = map[tenon.BlockFormat]int{
	tenon.Q8_0: 8, tenon.Q4_0: 4, tenon.Q5_0: 5, tenon.Q4_K: 4, tenon.Q5_K: 5, tenon.Q6_K: 6,
	tenon.Q4_1: 4, tenon.Q5_1: 5, tenon.Q2_K: 2, tenon.Q3_K: 3,
	tenon.IQ4_NL: 4, tenon.IQ4_XS: 4, tenon.MXFP4: 3, // the last spends a bit on its range
	tenon.BlockFormat(quant.Q4_F32): 4, tenon.BlockFormat(quant.Q8_F32): 8,
}

func TestQuantizeErrsByAboutOneStep(t *testing.T) {
	x, _ := tenon.NewRNG(1).Uniform(tenon.NewShape(tenon.F32, 3, 5, 111), -1, 1)
	for format, bits := range bitsOfFormats {
		step := 2 / float64(int(1)<<bits)
		for _, along := range [][]tenon.Axis{{2}, {0}, {2, 1}} {
			q := x.Quantize(format, along...)
			tenontest.Within(t, q, x, tenontest.Tolerance{Abs: 1.1 * step})
			// Rounding to the nearest errs by a quarter of a step on average.
			if mean, err := tenon.Item[float32](q.Sub(x).Abs().Mean()); err != nil || mean == 0 || float64(mean) > 0.3*step {
				t.Errorf("%v along %v: mean error %v of a step of %v: %v", format, along, mean, step, err)
			}
		}
	}
}

func TestQuantizeSpoilsOnlyTheBlockThatIsNotFinite(t *testing.T) {
	for format := range bitsOfFormats {
		length, _ := format.Block()
		values, want := make([]float32, 4*length), make([]float32, 4*length)
		values[1], values[length] = float32(math.NaN()), float32(math.Inf(-1))
		values[2*length+7], values[2*length+8] = math.MaxFloat32, -math.MaxFloat32
		for i := range 3 * length {
			want[i] = float32(math.NaN())
		}
		if format == tenon.MXFP4 { // whose scale reaches as far as F32: the largest value becomes 6 times 2^125
			clear(want[2*length:])
			want[2*length+7], want[2*length+8] = 0x6p125, 0x6p125
		}
		got := tenon.FromSlice(values).Quantize(format, 0).Abs()
		tenontest.Within(t, got, tenon.FromSlice(want), tenontest.Tolerance{})
	}
}

func TestQuantizedWeightsAreNeverExpanded(t *testing.T) {
	const rows, width = 1024, 512
	ids := tenon.FromSlice([]int32{3, -1})
	layer := func(w tenon.Tensor) tenon.Tensor { return w.Take(0, ids).Dot(w.Slice(0, 1, rows), 1, 2) }
	enginetest.EachBackend(t, func(t *testing.T) {
		dense, _ := tenon.NewRNG(2).Normal(tenon.NewShape(tenon.F32, rows, 8, width/8), 0, 1)
		w := dense.Quantize(tenon.Q4_K, 1, 2)
		mustSucceed(t, tenon.Eval(t.Context(), w))
		_, err := tenon.Data[float32](w)
		mustSucceed(t, err)
		want, limit := layer(w.Cast(tenon.F64)).Cast(tenon.F32), tenon.MemoryLimit(rows*width)
		for _, f := range []func(tenon.Tensor) tenon.Tensor{layer, func(passed tenon.Tensor) tenon.Tensor { return layer(w).Add(passed.Index(0, 0).Sum().MulScalar(0)) }} {
			compiled := tenon.Compile(f, limit, tenon.Precision(tenon.F32))
			got, err := compiled.Call(t.Context(), w)
			mustSucceed(t, err)
			tenontest.Within(t, got, want, tenontest.Tolerance{Abs: 1e-3})
		}
	})
}

func TestFromBlocksNamesWhatIsWrong(t *testing.T) {
	for _, c := range []struct {
		bytes  int
		shape  tenon.Shape
		format tenon.BlockFormat
		want   error
	}{
		{34, tenon.NewShape(tenon.F32, 32), 0, tenon.ErrValue},
		{34, tenon.NewShape(tenon.F16, 32), tenon.Q8_0, tenon.ErrDType},
		{34, tenon.NewShape(tenon.F32, 2, 16), tenon.Q8_0, tenon.ErrShape},
		{34, tenon.NewShape(tenon.F32), tenon.Q8_0, tenon.ErrShape},
		{35, tenon.NewShape(tenon.F32, 32), tenon.Q8_0, tenon.ErrShape},
	} {
		if err := tenon.FromBlocks(make([]byte, c.bytes), c.shape, c.format, nil).Err(); !errors.Is(err, c.want) {
			t.Errorf("%d bytes as %v in %v: got %v, want %v", c.bytes, c.shape, c.format, err, c.want)
		}
	}
}

func TestEveryWayToEvaluateKeepsBlocks(t *testing.T) {
	const side = 64
	w := tenon.Iota(tenon.NewShape(tenon.F32, side, side), 0).Sin()
	mustSucceed(t, tenon.Eval(t.Context(), w))
	want, err := tenon.Item[float32](w.Quantize(tenon.Q4_0, 0).Abs().Max())
	mustSucceed(t, err)
	for name, evaluate := range map[string]func(q tenon.Tensor) tenon.Tensor{
		"stream": func(q tenon.Tensor) tenon.Tensor {
			s := tenon.NewStream()
			s.Eval(t.Context(), q)
			mustSucceed(t, s.Wait(t.Context()))
			return q
		},
		"result of a call": func(q tenon.Tensor) tenon.Tensor {
			return call(t, tenon.Compile(func(q tenon.Tensor) tenon.Tensor { return q }), q)
		},
	} {
		q := evaluate(w.Quantize(tenon.Q4_0, 0))
		explanation, err := tenon.Explain(q.Abs())
		if mustSucceed(t, err); explanation.Kernels[0].Kind != "dequantize" {
			t.Errorf("%s: the result is not blocks:\n%v", name, explanation)
		}
		expectValues(t, q.Abs().Max(), want)
	}
}
