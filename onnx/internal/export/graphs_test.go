package export_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/internal/testing/onnxtest"
	"github.com/tenon-ml/tenon/tenontest"
)

type tensor = tenon.Tensor

var exportedGraphs = flag.Int("exported-graphs", 100, "how many random graphs to export")

func randomGraph(g *graphtest.Graph) []tensor {
	g.Rounds = g.Chance(3)
	x := g.Note("input", g.Input(g.DType(), g.Sizes()...))
	for range 1 + g.IntN(10) {
		g.Made = append(g.Made, x)
		x = g.Step(x)
	}
	return []tensor{x, graphtest.Pick(g, g.Made...)}
}

// checkRandomGraphs makes every other input a weight.
func checkRandomGraphs(t *testing.T, run onnxtest.Runtime, count int) {
	folder := t.TempDir()
	for seed := *graphtest.FirstSeed; seed < *graphtest.FirstSeed+count; seed++ {
		g := graphtest.New(seed)
		want := randomGraph(g)
		got, err := run.Call(t.Context(), folder, func(inputs []tensor) []tensor {
			traced := graphtest.New(seed)
			traced.Replace = func(number int, input tensor) tensor {
				if number%2 == 0 {
					return inputs[number]
				}
				return input
			}
			return randomGraph(traced)
		}, g.Inputs, seed%2 == 0)
		ok := err == nil
		for i := range got {
			ok = ok && tenontest.Within(t, got[i], want[i], g.Tolerance())
		}
		if !ok {
			t.Errorf("-seed %d: error %v in\n%s", seed, err, strings.Join(g.Log, "\n"))
		}
	}
}

func TestRandomGraphsComeBackThroughTheImporter(t *testing.T) {
	checkRandomGraphs(t, onnxtest.Importer, *exportedGraphs)
}
