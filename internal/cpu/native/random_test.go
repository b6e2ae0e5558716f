package native_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// Results that follow from one another element for element become one step with several stores.
func TestRandomChainsOfResults(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/5, func(g *graphtest.Graph) []tensor {
		sizes := g.SizesWithin(graphtest.Pick(g, 1<<10, 1<<17), 3)
		y := g.Input(tenon.F32, sizes[0], sizes[1])
		switch g.IntN(4) {
		case 0:
			y = y.MatMul(g.Input(tenon.F32, sizes[1], sizes[2]))
		case 1:
			y = y.Sub(y.Max(graphtest.Pick[tenon.Axis](g, 0, 1), tenon.Keep))
		case 2:
			y = y.Add(y).Sum(graphtest.Pick[tenon.Axis](g, 0, 1))
		}
		var results []tensor
		for range 2 + g.IntN(3) {
			g.Made = append(g.Made, y)
			y = g.Note(graphtest.Pick(g, g.Binary, g.Binary, g.Binary, g.Unary, g.Choose, g.Cast, g.View)(y))
			if !g.Chance(4) {
				results = append(results, y)
			}
		}
		return append(results, y)
	})
}

func TestRandomGraphs(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count, func(g *graphtest.Graph) []tenon.Tensor {
		g.Rounds = g.Chance(3)
		x := g.Note("input", g.Input(g.DType(), g.Sizes()...))
		for range 1 + g.IntN(10) {
			g.Made = append(g.Made, x)
			x = g.Step(x)
		}
		if g.Chance(4) {
			return []tenon.Tensor{x, graphtest.Pick(g, g.Made...)}
		}
		return []tenon.Tensor{x}
	})
}

func TestRandomLongLoops(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/10, func(g *graphtest.Graph) []tensor {
		g.Rounds = g.Chance(2)
		x := g.Input(g.DType(),
			graphtest.Pick(g, g.SizesWithin(1<<18, 2), g.SizesWithin(1<<18, 3), []int{2, 70_001})...)
		for range 2 {
			g.Made = append(g.Made, x)
			name, y := graphtest.Pick(g, g.Binary, g.Unary, g.Reduce, g.Reduce, g.View)(x)
			x = g.Note(name, y)
			if x.Rank() == 0 {
				break
			}
		}
		return []tensor{x}
	})
}

func TestDonatingChangesNoResultOfARandomGraph(t *testing.T) {
	build := func(g *graphtest.Graph) []tensor {
		g.Made = []tensor{g.Dense(g.DType(), -3, 4, g.Sizes()...)}
		for range 1 + g.IntN(8) {
			x := graphtest.Pick(g, g.Made...)
			if _, y := g.Binary(x); x.Rank() == 0 || g.Chance(3) {
				g.Made = append(g.Made, g.Note("binary", y))
			} else if g.Chance(2) {
				g.Made = append(g.Made, g.Note(g.Update(x)))
			} else {
				g.Made = append(g.Made, g.Step(x))
			}
		}
		return []tensor{graphtest.Pick(g, g.Made...), g.Made[len(g.Made)-1], graphtest.Pick(g, g.Made...)}
	}
	backends, count := enginetest.Backends(t), *graphtest.Count/3
	if testing.Short() {
		count /= 10
	}
	for seed := *graphtest.FirstSeed; seed < *graphtest.FirstSeed+count && !t.Failed(); seed++ {
		backend := backends[seed%len(backends)]
		g, want := graphtest.Evaluate(t, backend, seed, build, false)
		restore := engine.Use(backend)
		// The results of a call are tensors that nothing else shares.
		inputs, _ := tenon.Compile(slices.Clone[[]tensor]).Call(t.Context(), g.Inputs)
		got, err := tenon.Compile(func(inputs []tensor) []tensor {
			traced := graphtest.New(seed)
			traced.Replace = func(number int, _ tensor) tensor { return inputs[number] }
			return build(traced)
		}).Call(t.Context(), tenon.Donate(inputs))
		restore()
		if err != nil ||
			!slices.EqualFunc(got, want, func(a, b tensor) bool { return tenontest.Within(t, a, b, g.Tolerance()) }) {
			t.Errorf("%s, -seed %d: error %v in\n%s", backend.Name(), seed, err, strings.Join(g.Log, "\n"))
		}
	}
}

func TestQuantizedProductsWithoutExtensions(t *testing.T) {
	defer native.WithoutExtensions()()
	// Other seeds than above, whose plans are still in the cache.
	graphtest.AgainstPortable(t, *graphtest.Count/20, func(g *graphtest.Graph) []tensor {
		g.Uint64()
		return graphtest.QuantizedProduct(g)
	})
}
