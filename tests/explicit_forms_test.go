package tenon_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestPutAndPutAlongKeepTheirMeaningAtAnyRank(t *testing.T) {
	x, at := tenon.Ones(tenon.F32, 3, 2), tenon.FromSlice([]int{2, 0}, 1, 2)
	five := tenon.Scalar[float32](5)
	expectValues(t, x.Put(0, at, five, tenon.Tensor.Add), 6, 6, 1, 1, 6, 6)
	expectValues(t, x.PutAlong(0, at, five, tenon.Tensor.Add), 1, 6, 1, 1, 6, 1)
	expectValues(t, x.PutFresh(0, at, five, tenon.Tensor.Add), 5, 5, 1, 1, 5, 5)
	expectValues(t, x.PutAlongFresh(0, at, five, tenon.Tensor.Add), 1, 5, 1, 1, 5, 1)
	expectError(t, x.PutAlong(0, at.Flatten(), five, tenon.Overwrite).Err(), tenon.ErrShape, "PutAlong", "ranks")
	expectError(t, x.PutAlong(0, at, x, tenon.Overwrite).Err(), tenon.ErrShape, "more updates")
}

func TestArgMaxTakesAxesAsOtherReductionsDo(t *testing.T) {
	x := tenon.FromSlice([]float32{1, 7, 3, 7, 0, 2, 4, 4, 9, 1, 8, 1}, 2, 2, 3).Named(batch, seq, d)
	tenontest.Equal(t, x.ArgMax(seq, tenon.Keep), tenon.FromSlice([]int{1, 0, 0, 0, 1, 0}, 2, 1, 3).Named(batch, seq, d))
	tenontest.Equal(t, x.ArgMin(tenon.Keep, -1), tenon.FromSlice([]int{0, 1, 0, 0}, 2, 2, 1).Named(batch, seq, d))
	tenontest.Equal(t, x.ArgMax(d, seq), tenon.FromSlice([]int{1, 2}).Named(batch))
	tenontest.Equal(t, x.ArgMax(), tenon.Scalar(8))
	tenontest.Equal(t, x.Sum().ArgMin(), tenon.Scalar(0))
	tenontest.Equal(t, vector(1, 2, float32(math.NaN()), 9).Reshape(2, 2).ArgMax(), tenon.Scalar(2))
}

func TestAnOpenEndAndArgMaxLeaveSizesFree(t *testing.T) {
	expectValues(t, vector(1, 2, 3).Slice(0, -2, tenon.End), 2, 3)
	expectValues(t, vector(1, 2, 3).SliceStep(0, 0, tenon.End, 2), 1, 3)
	expectValues(t, vector(1, 2, 3).Slice(0, 3, tenon.End))
	expectError(t, vector(1).Slice(0, tenon.End, tenon.End).Err(), tenon.ErrIndex)
	traces := 0
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		traces++
		return x.Slice(1, 1, tenon.End).ArgMax()
	})
	for n := 5; n < 12; n++ {
		got, err := f.Call(t.Context(), tenon.Arange(tenon.F32, 0, float64(3*n), 1).Reshape(3, n))
		mustSucceed(t, err)
		tenontest.Equal(t, got, tenon.Scalar(3*(n-1)-1))
	}
	if traces != 2 && engine.ServesManySizes() {
		t.Errorf("traced %d times", traces)
	}
}

func TestAConvolutionsOutputLayout(t *testing.T) {
	x, kernel := counting(batch.Of(2), d.Of(3), seq.Of(5), key.Of(6)), tenon.Linspace(tenon.F32, -1, 1, 48).Reshape(4, 3, 2, 2)
	laidOut := func(output ...tenon.Axis) tenon.Tensor { return x.Conv(kernel, tenon.ConvOptions{Output: output}) }
	tenontest.Close(t, laidOut(-1, 1, 2), laidOut().Permute(batch, seq, key, d))
	tenontest.Close(t, laidOut(0, 3, 1), laidOut().Permute(d, key, batch, seq))
	expectError(t, laidOut(1, 2).Err(), tenon.ErrShape, "Output")
	expectError(t, laidOut(d, seq, key).Err(), tenon.ErrShape, "positions")
	expectError(t, laidOut(1, 2, -2).Err(), tenon.ErrShape)
}

func TestDataContextStopsWithItsContext(t *testing.T) {
	values, err := tenon.DataContext[float32](t.Context(), vector(1, 2).Neg())
	mustSucceed(t, err)
	tenontest.Equal(t, tenon.FromSlice(values), vector(-1, -2))

	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	endless := tenon.While(tenon.Tensor.IsFinite, tenon.Tensor.Neg, tenon.Scalar(1.0))
	_, err = tenon.DataContext[float64](ctx, endless)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAttentionDropoutKeepsTheOtherOptions(t *testing.T) {
	const keys = 6
	q := tenon.Linspace(tenon.F64, -2, 2, 2*keys*4).Sin().Reshape(2, keys, 4)
	k, values := q.MulScalar(3).Cos(), tenon.Eye(tenon.F64, keys) // so the result is the weights
	for _, o := range []tenon.AttentionOptions{
		{}, {Causal: true, Softcap: 0.5}, {Window: 2, Scale: 2}, {KeyLength: tenon.FromSlice([]int{0, 4})},
		{Lengths: tenon.FromSlice([]int{2, 3})}, {Bias: values, Mask: values.Roll(0, 1).EqualScalar(0)},
	} {
		weights := tenon.Attention(q, k, values, -2, -2, -1, o)
		o.Dropout = 0.25
		tenontest.Equal(t, tenon.Attention(q, k, values, -2, -2, -1, o), weights)

		kept, next := tenon.NewRNG(1).Bernoulli(weights.Shape(), 0.75)
		dropped := func(q tenon.Tensor) tenon.Tensor {
			o.RNG = new(tenon.NewRNG(1))
			return tenon.Attention(q, k, values, -2, -2, -1, o)
		}
		tenontest.Close(t, dropped(q), weights.Mul(kept).DivScalar(0.75))
		tenontest.Equal(t, o.RNG.State, next.State)
		if o.KeyLength.Err() == nil {
			tenontest.Gradient(t, dropped, q, tenontest.GradientOptions{})
		}
	}
	expectError(t, tenon.Attention(q, k, k, 1, 1, 2, tenon.AttentionOptions{Dropout: 1.5}).Err(), tenon.ErrValue, "Dropout")
}
