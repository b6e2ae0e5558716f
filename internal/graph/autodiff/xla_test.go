//go:build integration

package autodiff_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/tenontest"
)

// The other tests hold the CPU's derivatives to finite differences, and this holds XLA's to those.
func TestDerivativesThroughXLA(t *testing.T) {
	const examplesPerModule = 32
	onDevice := tenon.OnDevice(pjrttest.Quick(t).Devices()[0])
	for examples := range slices.Chunk(allExamples(), examplesPerModule) {
		var points []tensors
		for _, e := range examples {
			points = append(points, e.at)
		}
		derivatives := func(points []tensors) (all []tensors) {
			for i, e := range examples {
				value, tangent := tenon.JVP(e.f, points[i], points[i])
				all = append(all, append(e.derivative(points[i]), value, tangent))
			}
			return all
		}
		got, err := tenon.Compile(derivatives, onDevice).Call(t.Context(), points)
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range derivatives(points) {
			for j := range want {
				if !tenontest.Close(t, got[i][j], want[j]) {
					t.Errorf("that is result %d of %s", j, examples[i].name)
				}
			}
		}
	}
}
