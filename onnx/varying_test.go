package onnx_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
)

// checkFewCompilations replays a case of varying.txt, whose sizes share one power of two.
func checkFewCompilations(t *testing.T, folder string, model *onnx.Model, run func(tensors) (tensors, error)) {
	var counts []int64
	counted := func(inputs tensors) (tensors, error) {
		before := tenon.ReadStats().Compilations
		defer func() { counts = append(counts, tenon.ReadStats().Compilations-before) }()
		return run(inputs)
	}
	got, want, err := replay(folder, model, counted)
	if err != nil {
		t.Fatal(err)
	}
	agree(t, filepath.Base(folder), got, want, 1e-4, 2e-5)
	// No other test has had these sizes, so no plan for them is in the cache that lazy tensors share.
	stored, random := readInputs(model, filepath.Join(folder, "test_data_set_0")), rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{21, 30} {
		must(counted(resampled(t, model, stored, size, random)))
	}
	if counts[1] == 0 || slices.Max(counts[2:]) > 0 {
		t.Errorf("the runs compiled %v times; only the first two should", counts)
	}
}

func TestOneTraceServesManySizes(t *testing.T) {
	folders := must(filepath.Glob(filepath.Join(cases, "varying_*")))
	if len(folders) == 0 {
		t.Fatal("there are no cases")
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			model := must(loadFolder(folder))
			run := func(in tensors) (tensors, error) { return model.Run(t.Context(), in) }
			checkFewCompilations(t, folder, model, run)
			if filepath.Base(folder) != "varying_with_data" {
				checkFewCompilations(t, folder, model, compiled(t.Context(), model))
			}
		})
	}
}

// resampled returns stored inputs with another size for their free axes, and values drawn from their own.
func resampled(t *testing.T, model *onnx.Model, stored tensors, size int, random *rand.Rand) tensors {
	inputs := maps.Clone(stored)
	for _, port := range model.Inputs() {
		for axis, declared := range port.Sizes {
			if declared != tenon.Auto {
				continue
			}
			x, picks := inputs[port.Name], make([]int64, size)
			for i := range picks {
				picks[i] = random.Int64N(int64(x.Size(tenon.Axis(axis))))
			}
			inputs[port.Name] = x.Take(tenon.Axis(axis), tenon.FromSlice(picks))
		}
	}
	if err := tenon.Eval(t.Context(), inputs); err != nil {
		t.Fatal(err)
	}
	return inputs
}

// A model's first run is traced at its exact sizes, which the stored results check.
func TestLaterSizesGiveWhatAFirstRunDoes(t *testing.T) {
	hasFreeAxis := func(p onnx.Port) bool { return slices.Contains(p.Sizes, tenon.Auto) }
	random := rand.New(rand.NewPCG(1, 2))
	for _, entry := range must(os.ReadDir(cases)) {
		folder := filepath.Join(cases, entry.Name())
		model := must(loadFolder(folder))
		if !slices.ContainsFunc(model.Inputs(), hasFreeAxis) {
			continue
		}
		stored := readInputs(model, filepath.Join(folder, "test_data_set_2"))
		for _, size := range []int{4, 6, 5, 8, 7, 2, 3} {
			name, inputs := fmt.Sprintf("%s at %d", entry.Name(), size), resampled(t, model, stored, size, random)
			got, err := model.Run(t.Context(), inputs)
			want, firstErr := must(loadFolder(folder)).Run(t.Context(), inputs)
			if (err == nil) != (firstErr == nil) {
				t.Errorf("%s: got the error %v, and in a first run %v", name, err, firstErr)
			} else if err == nil {
				agree(t, name, inOrder(model, got), inOrder(model, want), 1e-4, 2e-5)
			}
		}
	}
}

func inOrder(model *onnx.Model, outputs tensors) (list []tenon.Tensor) {
	for _, port := range model.Outputs() {
		list = append(list, outputs[port.Name])
	}
	return list
}

func TestMeasureGivesTheGuards(t *testing.T) {
	model := must(onnx.Parse(modelOf(input("x", "n"), output("y"), node("Neg x > y")), onnx.Options{}))
	must(model.Run(t.Context(), tensors{"x": tenon.Ones(tenon.F32, 5)}))
	e := must(model.Measure(t.Context(), tensors{"x": tenon.Ones(tenon.F32, 7)}))
	if len(e.Guards) != 1 || !strings.HasSuffix(e.Guards[0].Condition, "<= 8") {
		t.Errorf("the guards are %v", e.Guards)
	}
}
