// Package tenontest compares tensors in tests.
//
//	tenontest.Close(t, got, tenon.FromSlice([]float32{1, 2, 3}))
//
// Each check evaluates both tensors, and requires the same sizes, names and
// element type. NaN equals NaN, an infinity equals only itself, and integers and
// Bool are always compared exactly. A check that fails calls t.Errorf with the
// worst element, and returns false.
package tenontest

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// Tolerance accepts an element when |got - want| <= Abs + Rel*|want|.
type Tolerance struct{ Abs, Rel float64 }

// Equal checks that got and want hold the same values. It tells -0 from +0.
func Equal(t testing.TB, got, want tenon.Tensor) bool {
	t.Helper()
	return check(t, got, want, nil)
}

// Close is [Within] with a tolerance that suits the element type. Abs and Rel are
// both 1e-10 for F64 and C128, 1e-5 for F32 and C64, 2e-3 for F16, 1.6e-2 for BF16,
// and one step of the mantissa for the 8-bit floats.
func Close(t testing.TB, got, want tenon.Tensor) bool {
	t.Helper()
	limit := defaultLimits[want.DType()]
	return Within(t, got, want, Tolerance{Abs: limit, Rel: limit})
}

var defaultLimits = map[tenon.DType]float64{
	tenon.F64: 1e-10, tenon.C128: 1e-10,
	tenon.F32: 1e-5, tenon.C64: 1e-5,
	tenon.F16: 2e-3, tenon.BF16: 1.6e-2,
	tenon.F8E4M3FN: 0.125, tenon.F8E4M3FNUZ: 0.125, tenon.F8E4M3B11FNUZ: 0.125,
	tenon.F8E5M2: 0.25, tenon.F8E5M2FNUZ: 0.25,
}

// Within checks that each element of got is within a tolerance of want's.
func Within(t testing.TB, got, want tenon.Tensor, tolerance Tolerance) bool {
	t.Helper()
	return check(t, got, want, &tolerance)
}

func check(t testing.TB, got, want tenon.Tensor, tolerance *Tolerance) bool {
	t.Helper()
	err := compare(got, want, tolerance)
	if err != nil {
		t.Errorf("%v", err)
	}
	return err == nil
}

// compare reads raw bytes, so that the verdict rests on none of the operations under test.
func compare(got, want tenon.Tensor, tolerance *Tolerance) error {
	if tolerance != nil && !(tolerance.Abs >= 0 && tolerance.Rel >= 0) {
		return fmt.Errorf("a tolerance must be 0 or more, not %+v", *tolerance)
	}
	gotBytes, err := tenon.Bytes(got)
	if err != nil {
		return fmt.Errorf("got an error: %w", err)
	}
	wantBytes, err := tenon.Bytes(want)
	if err != nil {
		return fmt.Errorf("want is an error: %w", err)
	}
	shape := want.Shape()
	if got.Shape() != shape {
		return fmt.Errorf("got shape %v, want %v", got.Shape(), shape)
	}
	if bytes.Equal(gotBytes, wantBytes) {
		return nil
	}
	dt := dtype.DType(shape.DType())
	var count, worstAt int
	var worst float64
	for i := range shape.Count() {
		if by := excess(elementAt(gotBytes, dt, i), elementAt(wantBytes, dt, i), tolerance); by > 0 {
			count++
			if by > worst {
				worst, worstAt = by, i
			}
		}
	}
	if count == 0 {
		return nil
	}
	beyond := ""
	if tolerance != nil && dt.Is(dtype.Inexact) {
		beyond = fmt.Sprintf(" by more than %.3g + %.3g*|want|", tolerance.Abs, tolerance.Rel)
	}
	return fmt.Errorf("%d of %d elements of %v differ%s; the worst is at %s: got %v, want %v",
		count, shape.Count(), shape, beyond,
		position(shape, worstAt), elementAt(gotBytes, dt, worstAt), elementAt(wantBytes, dt, worstAt))
}

// position gives a row-major number as [seq=2 d=7].
func position(s tenon.Shape, number int) string {
	sizes, names := s.Sizes(), s.Names()
	index := make([]tenon.Dim, len(sizes))
	for axis := len(sizes) - 1; axis >= 0; axis-- {
		index[axis] = names[axis].Of(number % sizes[axis])
		number /= sizes[axis]
	}
	return fmt.Sprint(index)
}
