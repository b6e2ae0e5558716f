//go:build integration

package main

import (
	"io"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/mpitest"
)

func TestFashionMNISTReaches90Percent(t *testing.T) {
	o := defaults()
	o.out = t.TempDir()
	if score, err := run(t.Context(), alone(t), o, io.Discard); err != nil || score < 0.9 {
		t.Errorf("the test accuracy is %v (%v)", score, err)
	}
}

func TestTwoRanksTrainOneModel(t *testing.T) {
	data, out := stripes(t), t.TempDir()
	output, err := mpitest.Run(t, 2, mpitest.Loopback, "MNIST_TEST_DATA="+data, "MNIST_TEST_OUT="+out)
	if err != nil || strings.Count(output, "test accuracy") != 1 {
		t.Fatalf("%v:\n%s", err, output)
	}
	var progress strings.Builder
	score, err := run(t.Context(), alone(t), small(data, out), &progress)
	if err != nil || score < 0.95 || !strings.Contains(progress.String(), "going on from step 60 ") {
		t.Errorf("the checkpoint scores %v (%v), after %q", score, err, &progress)
	}
}
