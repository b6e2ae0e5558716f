//go:build integration

package pjrt_test

import (
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestADevicePrintsOrSaysThatItCannot(t *testing.T) {
	var text strings.Builder
	tenon.SetDebugOutput(&text)
	defer tenon.SetDebugOutput(nil)
	x := integers(1, 2).To(pjrttest.Quick(t).Devices()[0])
	x.Neg().Print("lazy")
	each := tenon.Vmap(func(x tensor) tensor { return x.Print("each").Neg() }, 0)
	f := tenon.Compile(func(x tensor) tensor {
		x.Mul(x).Cast(tenon.BF16).Print("compiled")
		integers(7, 8).Print("constant")
		return each(x.Assert(x.GreaterScalar(0), "positive"))
	})
	for range 2 {
		tenontest.Equal(t, must(f.Call(t.Context(), x)), integers(-1, -2))
	}
	for want, count := range map[string]int{
		"lazy: {2,i32} [-1 -2]": 1, "compiled: {2,bf16} [1. 4.]": 2, "constant: {2,i32} [7 8]": 2, "each: <not printed": 1,
	} {
		if strings.Count(text.String(), want) != count {
			t.Errorf("%q should have %q %d times", text.String(), want, count)
		}
	}
}

func TestCheckFiniteOnADevice(t *testing.T) {
	tenon.CheckFinite(true)
	defer tenon.CheckFinite(false)
	x := tenon.FromSlice([]float32{1, -2}).To(pjrttest.Quick(t).Devices()[0])
	weights := tenon.FromSlice([]float32{3, 4})
	_, err := tenon.Compile(func(x tensor) tensor { return x.Mul(weights).Sqrt().Sum() }).Call(t.Context(), x)
	wantError(t, err, tenon.ErrValue, "debug_test.go", "Sqrt: gave NaN")
	wantError(t, tenon.Eval(t.Context(), x.Log().Sum()), tenon.ErrValue, "debug_test.go", "Log: gave NaN")
}

func TestAnOperationTakesLazyTensorsOnADevice(t *testing.T) {
	op := tenon.NewOperation("Swap", func(c *tenon.Invocation) error {
		x := c.Args[0].Data.([]int32)
		c.Results[0].Data = []int32{x[1], x[0]}
		return nil
	})
	swap := func(x tensor) tensor { return op.Apply([]tensor{x}, x.Shape())[0] }
	x := integers(1, 2).To(pjrttest.Quick(t).Devices()[0])
	tenontest.Equal(t, swap(x.Neg()).Add(x), integers(-1, 1))
	_, err := tenon.Compile(swap).Call(t.Context(), x)
	wantError(t, err, tenon.ErrBackend, "debug_test.go", "Swap", "only the CPU")
}
