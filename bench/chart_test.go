package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestChartShowsTheRatiosOfTheTable(t *testing.T) {
	seconds := map[string][]float64{tenonName: {2}, "slow": {9}, "fast": {3}}
	r := &report{rows: []*row{{workload: workload{name: "a<b"}, seconds: seconds}, {workload: workload{name: "padded", apart: true}, seconds: seconds}}}
	path := filepath.Join(t.TempDir(), "chart.svg")
	if err := r.saveChart(path); err != nil {
		t.Fatal(err)
	}
	svg, err := os.ReadFile(path)
	if text := string(svg); err != nil || !strings.Contains(text, "1.50× fast") || !strings.Contains(text, "a&lt;b") || strings.Contains(text, "padded") {
		t.Errorf("got %s, %v", svg, err)
	}
	if r.rows = r.rows[1:]; r.saveChart(path) == nil {
		t.Error("a chart of nothing was saved")
	}
}
