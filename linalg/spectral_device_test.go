//go:build integration

package linalg_test

import (
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/linalg"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestSpectralOnADevice(t *testing.T) {
	device := pjrttest.Quick(t).Devices()[0]
	for dt, shape := range map[tenon.DType][2]int{tenon.F32: {25, 25}, tenon.F64: {7, 30}} {
		batch, names := hardBatch(dt, shape[0], shape[1])
		checkDecompositions(t, batch.To(device), names)
	}

	bad := tenon.FromSlice([]float32{1, 0, float32(math.NaN()), 1, float32(math.Inf(1)), 0, 0, 1}, 2, 2, 2).To(device)
	_, vectors := linalg.Eigh(bad)
	allNaN := vectors.IsNaN().All().And(linalg.SingularValues(bad).IsNaN().All())
	tenontest.Equal(t, allNaN, tenon.Scalar(true))
}
