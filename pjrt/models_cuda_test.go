//go:build cuda

package pjrt_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
)

func TestEveryModelCompilesForH100(t *testing.T) {
	h100 := describedH100(t, nil)
	t.Run("block formats", func(t *testing.T) {
		onGPU := tenon.OnDevice(pjrttest.NewMeter(h100).Device)
		for format := tenon.Q8_0; format < tenon.BlockFormat(quant.FormatCount); format++ {
			uses, in := usesOfBlocks(t, format)
			if _, err := tenon.Compile(uses, onGPU).Call(t.Context(), in); err != nil {
				t.Errorf("%v: %v", format, err)
			}
		}
	})
	for _, name := range slices.Sorted(maps.Keys(tinyModels())) {
		t.Run(name, func(t *testing.T) {
			meter := pjrttest.NewMeter(h100)
			exercise(t, name, tenon.OnDevice(meter.Device))
			if meter.Programs.Load() == 0 {
				t.Error("nothing was compiled")
			}
			t.Logf("%d programs", meter.Programs.Load())
		})
	}
}
