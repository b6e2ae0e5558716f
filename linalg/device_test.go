//go:build integration

package linalg_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/linalg"
	"github.com/tenon-ml/tenon/tenontest"
)

// The conformance suite has the values. This has lazy work, loops and failures.
func TestLazyWorkOnADevice(t *testing.T) {
	device := pjrttest.Quick(t).Devices()[0]
	a := gaussian(tenon.F64, 1, 2, 3, 3)
	twice := func(a tenon.Tensor) tenon.Tensor {
		last, _ := tenon.Scan(func(x, _ tenon.Tensor) (tenon.Tensor, struct{}) {
			return linalg.Inverse(x), struct{}{}
		}, a, a, 0)
		return last
	}
	got, empty := twice(a.To(device)), linalg.Det(a.To(device).Slice(1, 0, 0).Slice(2, 0, 0))
	if got.Device() != device || empty.Device() != device {
		t.Errorf("the results are on %v and %v", got.Device(), empty.Device())
	}
	tenontest.Close(t, got.To(tenon.DefaultDevice()), a)

	ones := tenon.Ones(tenon.F64, 2, 3, 3).To(device)
	for _, singular := range []tenon.Tensor{linalg.Inverse(ones), twice(ones)} {
		err := tenon.Eval(t.Context(), singular)
		if !errors.Is(err, tenon.ErrValue) || !strings.HasPrefix(err.Error(), "device_test.go:") ||
			!strings.HasSuffix(err.Error(), "Inverse: a matrix is singular") {
			t.Errorf("got the error %v", err)
		}
	}
}
