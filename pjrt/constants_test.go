//go:build integration

package pjrt_test

import (
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
)

func TestConstantsAreAppliedOneAtATime(t *testing.T) {
	d, _ := twoDevices(t)
	// Lazy code would pass its scalars as arguments.
	got := must(tenon.Compile(func(x tensor) []tensor {
		return []tensor{
			x.AddScalar(-0x1p24).AddScalar(0.25),
			x.Const(0x1p24).Sub(x).AddScalar(0.25),
			x.MulScalar(0x1p110).MulScalar(0x1p-100),
		}
	}, tenon.OnDevice(d)).Call(t.Context(), floats(0x1p24, 3)))
	wantOn(t, d, got[0], floats(0.25, 3-0x1p24))
	wantOn(t, d, got[1], floats(0.25, 0x1p24-3))
	wantOn(t, d, got[2], floats(float32(math.Inf(1)), 3072))
}
