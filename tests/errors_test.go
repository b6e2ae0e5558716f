package tenon_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

func TestErrorNamesLineOperationAndShapes(t *testing.T) {
	x := tenon.Zeros(tenon.F32, 128, 384).Named(seq, d)
	w := tenon.Zeros(tenon.F32, 512, 8, 64).Named(d, head, feature)
	y, line := x.Dot(w, d), thisLine()
	want := line + "Dot: axis d has size 384 in {seq=128,d=384,f32} but 512 in {d=512,head=8,feature=64,f32}"
	if err := y.Err(); err == nil || err.Error() != want {
		t.Errorf("got %v\nwant %s", err, want)
	}
}

func TestErrorKinds(t *testing.T) {
	x, n := vector(1, 2, 3), tenon.FromSlice([]uint8{1, 2, 3})
	for _, c := range []struct {
		result      tenon.Tensor
		kind        error
		line, cause string
	}{
		{x.Sum(seq), tenon.ErrShape, thisLine(), "Sum: no axis seq in {3,f32}"},
		{x.Sum(0, -1), tenon.ErrShape, thisLine(), "listed twice"},
		{x.Softmax(1), tenon.ErrShape, thisLine(), "Softmax: no axis 1"},
		{x.LayerNorm(0, -1), tenon.ErrValue, thisLine(), "eps"},
		{x.Reshape(2, tenon.Auto), tenon.ErrShape, thisLine(), "3 elements"},
		{x.Dot(x), tenon.ErrShape, thisLine(), "no axis given"},
		{x.Add(n), tenon.ErrDType, thisLine(), "use Cast"},
		{n.Mean(), tenon.ErrDType, thisLine(), "use Cast"},
		{n.AddScalar(300), tenon.ErrDType, thisLine(), "300"},
		{n.Const(2.5), tenon.ErrDType, thisLine(), "2.5"},
		{x.Cast(0), tenon.ErrDType, thisLine(), "not an element type"},
		{x.Slice(0, 0, 4), tenon.ErrIndex, thisLine(), "index 4"},
		{x.SliceStep(0, 0, 3, 0), tenon.ErrValue, thisLine(), "step"},
		{x.Take(0, x), tenon.ErrDType, thisLine(), "integers"},
		{x.Add(tenon.Tensor{}), tenon.ErrValue, thisLine(), "zero Tensor"},
		{tenon.Tensor{}.Exp(), tenon.ErrValue, thisLine(), "zero Tensor"},
		{tenon.Concat(0), tenon.ErrValue, thisLine(), "no tensors"},
		{tenon.Zeros(tenon.F32, -2), tenon.ErrShape, thisLine(), "negative"},
		{tenon.Zeros(tenon.U8, 1<<30, 1<<30, 1<<30), tenon.ErrShape, thisLine(), "too many elements"},
		{tenon.Zeros(tenon.F32, 1, 1, 1, 1, 1, 1, 1, 1, 1), tenon.ErrShape, thisLine(), "more than 8 axes"},
		{tenon.FromSlice([]int{1, 2, 3}, 2, 2), tenon.ErrShape, thisLine(), "3 elements"},
		{tenon.Full(tenon.Shape{}, 1), tenon.ErrShape, thisLine(), "zero Shape"},
		{tenon.Full(x.Shape().Named(seq, d), 1), tenon.ErrShape, thisLine(), "Named: 2 names"},
	} {
		expectError(t, c.result.Err(), c.kind, c.line, c.cause)
	}
}

func TestFirstErrorReachesEveryReader(t *testing.T) {
	x := vector(1, 2)
	bad, later := x.Sum(5), x.Cast(0)
	first := bad.Err()
	y := tenon.Where(tenon.Tensor{}, tenon.Concat(9, x, bad.Exp(), later), later).Sum(7)
	_, dataErr := tenon.Data[float32](y)
	_, itemErr := tenon.Item[float32](y)
	_, bytesErr := tenon.Bytes(y)
	_, explainErr := tenon.Explain(y)
	_, callErr := tenon.Compile(tenon.Tensor.Exp).Call(t.Context(), y)
	_, capturedErr := tenon.Compile(y.Add).Call(t.Context(), x)
	for i, err := range []error{
		y.Err(), y.Shape().Err(), y.Shape().Permute().Err(), tenon.Eval(t.Context(), x, []tenon.Tensor{y, later}),
		tenon.DataInto([]float32{0}, y), dataErr, itemErr, bytesErr, explainErr, callErr, capturedErr,
		tenon.Attention(x, x, x, 0, 0, 0, tenon.AttentionOptions{Mask: y}).Err(), x.DynamicSlice(seq.At(y), 1).Err(),
	} {
		if !errors.Is(err, first) {
			t.Errorf("reader %d: got %v, want %v", i, err, first)
		}
	}
}

func TestFailedSplitKeepsItsCount(t *testing.T) {
	for _, x := range []tenon.Tensor{vector(1, 2), vector(1).Sum(3), {}} {
		parts := x.Split(0, 1, 1, 1)
		if len(parts) != 3 {
			t.Fatalf("got %d parts", len(parts))
		}
		for _, part := range parts {
			if part.Err() == nil {
				t.Error("a part has no error")
			}
		}
	}
}

func TestReadingRefusesTheWrongTypeOrCount(t *testing.T) {
	x := vector(1, 2)
	_, err := tenon.Data[int](x)
	expectError(t, err, tenon.ErrDType, "Data: cannot read {2,f32} as i64")
	_, err = tenon.Data[float32](x.Cast(tenon.F64))
	expectError(t, err, tenon.ErrDType, "use Cast")
	_, err = tenon.Item[float32](x)
	expectError(t, err, tenon.ErrShape, "2 elements")
	_, err = tenon.Item[float32](tenon.Tensor{})
	expectError(t, err, tenon.ErrValue, "zero Tensor")
	expectError(t, tenon.DataInto(make([]float32, 3), x), tenon.ErrShape, thisLine(), "the slice has 3")
}

func TestRunTimeErrorNamesItsOwnLineDespiteASharedPlan(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		x, index := vector(1, 2, 3), func(i int) tenon.Tensor { return tenon.FromSlice([]int{0, i}) }
		first, firstLine := x.Named(seq).Take(0, index(3)), thisLine()
		second, secondLine := x.Named(key).Take(0, index(-4)), thisLine()
		mustSucceed(t, first.Err())
		expectError(t, tenon.Eval(t.Context(), first.Exp()), tenon.ErrIndex, firstLine+"Take", "index 3", "axis seq")
		expectError(t, tenon.Eval(t.Context(), second.Exp()), tenon.ErrIndex, secondLine+"Take", "index -4", "axis key")

		quotient, line := index(1).Div(index(1)), thisLine()
		expectError(t, tenon.Eval(t.Context(), quotient.AddScalar(1)), tenon.ErrValue, line+"Div")
	})
}

func TestCompiledErrorNamesTheLineInside(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		lookUp, line := tenon.Compile(func(i tenon.Tensor) tenon.Tensor { return vector(7, 8).Take(0, i) }), thisLine()
		_, err := lookUp.Call(t.Context(), tenon.Scalar(2))
		expectError(t, err, tenon.ErrIndex, line+"Take", "index 2")
		y, err := lookUp.Call(t.Context(), tenon.Scalar(1))
		mustSucceed(t, err)
		expectValues(t, y, 8)
	})
}

// A function that is all the library's own code has no line but that of the Call.
func TestCompiledErrorNeverNamesAnEarlierCaller(t *testing.T) {
	divide := tenon.Compile(tenon.Scalar(6).Div)
	errorOf := func(_ tenon.Tensor, err error) error { return err }
	mustSucceed(t, errorOf(divide.Call(t.Context(), tenon.Scalar(2))))
	expectError(t, errorOf(divide.Call(t.Context(), tenon.Scalar(0))), tenon.ErrValue, thisLine()+"Div")
	expectError(t, errorOf(divide.Call(t.Context(), tenon.Scalar(0.5))), tenon.ErrDType, thisLine()+"Div")
}

func TestCancellationDoesNotStick(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	y := vector(1, 2).Neg()
	if err := tenon.Eval(ctx, y); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	mustSucceed(t, y.Err())
	expectValues(t, y, -1, -2)
}

func TestErrMemoryDoesNotStick(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		huge, line := vector(5).Expand(seq.Of(1<<25), key.Of(1<<25)), thisLine()
		expectError(t, tenon.Eval(t.Context(), huge), tenon.ErrMemory, line, "PiB")
		mustSucceed(t, huge.Err())
		expectValues(t, huge.Index(seq, 9).Slice(key, 0, 2), 5, 5)

		lazy := counting(seq.Of(1024)).Neg()
		_, err := tenon.Compile(tenon.Tensor.Exp, tenon.MemoryLimit(1000)).Call(t.Context(), lazy)
		expectError(t, err, tenon.ErrMemory, "the limit is 1000 B")
		expectValues(t, lazy.Min(), -1023)
	})
}

func TestSizePanicsAndTransformsRecover(t *testing.T) {
	resize, line := func(x tenon.Tensor) tenon.Tensor { return x.Reshape(x.Size(seq)) }, thisLine()
	for cause, x := range map[string]tenon.Tensor{"no axis seq": vector(1), "zero Tensor": {}, "Sum": vector(1).Sum(3)} {
		func() {
			defer func() {
				if err, _ := recover().(*tenon.Error); err == nil || !strings.Contains(err.Error(), cause) {
					t.Errorf("the panic was %v, want an *Error about %s", err, cause)
				}
			}()
			resize(x)
		}()
	}
	_, err := tenon.Compile(resize).Call(t.Context(), vector(1))
	expectError(t, err, tenon.ErrShape, line+"Size")
	_, err = tenon.Map(vector(1), resize)
	expectError(t, err, tenon.ErrShape, line+"Size")
}
