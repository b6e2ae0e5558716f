//go:build integration

package main

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

// peersOf returns those that must have a program for a workload.
func peersOf(w workload) []string {
	switch {
	case w.imported:
		return []string{"onnxruntime"}
	case strings.HasPrefix(w.name, "train-"):
		return []string{"torch"}
	case strings.HasPrefix(w.name, "loop-"):
		return []string{"jax"}
	case w.program == "experts", linalgPrograms[w.program] != nil:
		return []string{"torch", "numpy"}
	case strings.HasPrefix(w.program, "experts-"):
		return nil // these set Tenon against itself
	}
	if strings.HasPrefix(w.name, "attention-") {
		return []string{"onnxruntime", "torch", "jax"}
	}
	return []string{"onnxruntime", "openvino", "torch", "jax"}
}

// This leaves out what takes long to compile or run, and checks no time.
func TestPeersAgreeWithTenon(t *testing.T) {
	if os.Getenv("TENON_PYTHON") == "" {
		t.Fatal("set TENON_PYTHON to a Python that has peers/requirements.txt")
	}
	s, err := parse([]string{"-peers", "onnxruntime,openvino,torch,jax,numpy", "-rounds", "1", "-span", "1ns"})
	if err != nil {
		t.Fatal(err)
	}
	s.workloads = slices.DeleteFunc(s.workloads, func(w workload) bool {
		return w.model != "" || linalgPrograms[w.program] != nil && !strings.HasSuffix(w.name, "-256")
	})
	s.workloads = append(s.workloads, miniLM("minilm-padded", 3, 12, 2))
	s.cold = []workload{importedMiniLM("onnx-minilm", 2, 5)}
	s.workloads = append(s.workloads, s.cold...)
	r, err := run(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(r.failures...); err != nil || len(r.unavailable) > 0 {
		t.Fatal(err, r.unavailable)
	}
	for _, row := range r.rows {
		for _, name := range append(peersOf(row.workload), tenonName) {
			if row.seconds[name] == nil {
				t.Errorf("%s did not run on %s", row.name, name)
			}
		}
	}
	if len(r.coldRows) != 1 || r.coldRows[0].seconds[1] == nil {
		t.Errorf("the first results were measured as %+v", r.coldRows)
	}
	if got := len(r.startup.newShapeCost[len(newShapes)-1]); got != 1 {
		t.Errorf("the last new shape was measured %d times", got)
	}
}
