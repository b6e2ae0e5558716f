package scatter_test

import (
	"runtime"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

type tensor = tenon.Tensor

// Each Combine here depends on the order, so a thread that took another's element would show.
func TestLargeScattersKeepTheirOrderOnAnyNumberOfThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	subtractFrom := func(old, update tensor) tensor { return update.Sub(old) }
	along := func(axis tenon.Axis, target, indices, updates []int) func(g *graphtest.Graph) tensor {
		return func(g *graphtest.Graph) tensor {
			return g.Input(tenon.F32, target...).Scatter(axis, g.Dense(tenon.I64, 0, target[axis], indices...),
				g.Input(tenon.F32, updates...), subtractFrom)
		}
	}
	builds := []func(g *graphtest.Graph) tensor{
		along(0, []int{900}, []int{40_000}, []int{40_000}),
		along(0, []int{50, 100}, []int{1500}, []int{1500, 100}),
		along(0, []int{3, 9001}, []int{12}, []int{12, 9001}),
		along(0, []int{140_000}, []int{3000}, []int{3000}),
		along(1, []int{2, 2000, 40}, []int{300}, []int{2, 300, 40}),
		along(1, []int{37, 20}, []int{37, 1000}, []int{37, 1000}),
		along(1, []int{9001, 3}, []int{9001, 5}, []int{9001, 5}),
		along(0, []int{6, 7}, []int{3000, 7}, []int{3000, 7}),
		along(1, []int{70, 3, 2}, []int{70, 200, 2}, []int{70, 200, 2}),
		along(1, []int{7, 20, 33}, []int{400}, []int{7, 400, 33}),
		func(g *graphtest.Graph) tensor {
			starts := g.Dense(tenon.I64, 0, 600, 300, 1)
			return g.Input(tenon.F32, 1000).ScatterSlices([]tenon.Axis{0}, starts,
				g.Input(tenon.F32, 300, 400), subtractFrom)
		},
	}
	portable, _ := engine.Open("portable")
	for seed, build := range builds {
		results := func(g *graphtest.Graph) []tensor { return []tensor{build(g)} }
		_, want := graphtest.Evaluate(t, portable, seed, results, false)
		for _, backend := range enginetest.Backends(t) {
			for _, threads := range []int{1, 2, 5} {
				enginetest.GuardPages(t, true, func() {
					defer engine.Use(backend)()
					compiled := tenon.Compile(func(struct{}) tensor { return build(graphtest.New(seed)) },
						tenon.Threads(threads))
					if got, err := compiled.Call(t.Context(), struct{}{}); err != nil ||
						!tenontest.Equal(t, got, want[0]) {
						t.Errorf("scatter %d on %s with %d threads: error %v", seed, backend.Name(), threads, err)
					}
				})
			}
		}
	}
}
