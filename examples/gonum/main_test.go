package main

import (
	"errors"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestTheGradientMatchesDifferences(t *testing.T) {
	tenontest.Gradient(t, cdf, tenon.FromSlice([]float64{0.3, 1, 4}), tenontest.GradientOptions{})
}

func TestItFindsTheRate(t *testing.T) {
	if rate, err := fit(t.Context(), io.Discard, quartiles, levels); err != nil || math.Abs(rate-2) > 1e-5 {
		t.Errorf("got %v and %v, want 2", rate, err)
	}
}

func TestGonumsPanicIsAnErrorWithALine(t *testing.T) {
	err := tenon.Eval(t.Context(), cdf(tenon.Scalar(-1.0)))
	if !errors.Is(err, tenon.ErrValue) || !strings.HasPrefix(err.Error(), "main.go:") {
		t.Errorf("got %v", err)
	}
}
