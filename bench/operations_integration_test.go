//go:build integration

package main

import (
	"os"
	"strings"
	"testing"
)

func TestSlowOperationsAgreeWithPyTorch(t *testing.T) {
	if os.Getenv("TENON_PYTHON") == "" {
		t.Fatal("set TENON_PYTHON to a Python that has peers/requirements.txt")
	}
	var out strings.Builder
	args := []string{"-rounds", "1", "-span", "1ns", "*-c64-*", "*f8*", "matmul-*", "randint-*", "nonzero-*"}
	if err := sweepOperations(t.Context(), args, &out); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(out.String(), "the median ratio of") {
		t.Errorf("there is no summary in:\n%s", &out)
	}
}
