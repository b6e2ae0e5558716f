//go:build integration

package main

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
)

func TestEveryPlanLearnsAsTheCPUDoes(t *testing.T) {
	var out strings.Builder
	if err := compare(t.Context(), &out, pjrttest.Quick(t).Devices(), 200); err != nil {
		t.Fatal(err)
	}
	t.Log(&out)
	var losses []float64
	for _, match := range regexp.MustCompile(`loss (\S+)`).FindAllStringSubmatch(out.String(), -1) {
		loss, _ := strconv.ParseFloat(match[1], 64)
		if losses = append(losses, loss); !(loss > 0 && loss < 0.02 && loss-losses[0] < 2e-4 && losses[0]-loss < 2e-4) {
			t.Errorf("a loss is %v, and the CPU's %v", loss, losses[0])
		}
	}
	if len(losses) != 4 || strings.Count(out.String(), "hidden=128!") != 3 {
		t.Error("want four plans, three of which keep their marks")
	}
}
