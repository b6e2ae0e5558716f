package tenon_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
)

func TestIsFloat(t *testing.T) {
	floats := []tenon.DType{
		tenon.F8E4M3FN, tenon.F8E4M3FNUZ, tenon.F8E4M3B11FNUZ, tenon.F8E5M2, tenon.F8E5M2FNUZ,
		tenon.BF16, tenon.F16, tenon.F32, tenon.F64,
	}
	for code := range 256 { // most are not types at all
		dt := tenon.DType(code)
		if got, want := dt.IsFloat(), slices.Contains(floats, dt); got != want {
			t.Errorf("%v.IsFloat() is %v", dt, got)
		}
	}
}
