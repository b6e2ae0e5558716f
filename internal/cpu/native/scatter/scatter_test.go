package native_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

func init() { moreSteps = append(moreSteps, (*graph).scatter, (*graph).update, (*graph).compress) }

func (g *graph) combine() tenon.Combine {
	return pick[tenon.Combine](g, tenon.Overwrite, tensor.Add, tensor.Maximum, tensor.Sub, func(old, update tensor) tensor { return update.Sub(old) })
}

func (g *graph) scatter(x tensor) (string, tensor) {
	axis := g.axis(x)
	size, sizes := x.Size(axis), x.Shape().Resize(axis, g.IntN(12)).Sizes()
	if size == 0 {
		return "same", x
	}
	indices := g.dense(pick(g, tenon.I32, tenon.I64), -size, size, pick(g, sizes, sizes[axis:axis+1])...)
	return fmt.Sprint("scatter ", axis), g.small(pick(g, tensor.Scatter, tensor.ScatterFresh)(x, axis, indices, g.input(x.DType(), sizes...), g.combine()))
}

func (g *graph) update(x tensor) (string, tensor) {
	axis := g.axis(x)
	size := x.Size(axis)
	length := g.IntN(size + 1)
	update := pick(g, x.Slice(axis, 0, length), g.input(x.DType(), x.Shape().Resize(axis, length).Sizes()...))
	if g.chance(2) {
		return fmt.Sprint("dynamic update ", axis), x.DynamicUpdate(update, axis.At(g.dense(tenon.I32, 0, size-length+1)))
	}
	starts := g.dense(tenon.I64, 0, size-length+1, 3, 1)
	return fmt.Sprint("scatter slices ", axis), g.small(x.ScatterSlices([]tenon.Axis{axis}, starts, update, g.combine()))
}

func (g *graph) compress(x tensor) (string, tensor) {
	axis := g.axis(x)
	kept, _ := x.CompressPadded(axis, g.input(tenon.Bool, x.Size(axis)), g.size())
	return fmt.Sprint("compress ", axis), kept
}

// Each Combine here depends on the order, so a thread that took another's element would show.
func TestLargeScattersKeepTheirOrderOnAnyNumberOfThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	subtractFrom := func(old, update tensor) tensor { return update.Sub(old) }
	along := func(axis tenon.Axis, target, indices, updates []int) func(g *graph) tensor {
		return func(g *graph) tensor {
			return g.input(tenon.F32, target...).Scatter(axis, g.dense(tenon.I64, 0, target[axis], indices...), g.input(tenon.F32, updates...), subtractFrom)
		}
	}
	builds := []func(g *graph) tensor{
		along(0, []int{900}, []int{40_000}, []int{40_000}),
		along(0, []int{50, 100}, []int{1500}, []int{1500, 100}),
		along(0, []int{3, 9001}, []int{12}, []int{12, 9001}),
		along(0, []int{140_000}, []int{3000}, []int{3000}),
		along(1, []int{2, 2000, 40}, []int{300}, []int{2, 300, 40}),
		along(1, []int{37, 20}, []int{37, 1000}, []int{37, 1000}),
		along(1, []int{7, 20, 33}, []int{400}, []int{7, 400, 33}),
		func(g *graph) tensor {
			starts := g.dense(tenon.I64, 0, 600, 300, 1)
			return g.input(tenon.F32, 1000).ScatterSlices([]tenon.Axis{0}, starts, g.input(tenon.F32, 300, 400), subtractFrom)
		},
	}
	portable, _ := engine.Open("portable")
	for seed, build := range builds {
		results := func(g *graph) []tensor { return []tensor{build(g)} }
		_, want := evaluate(t, portable, seed, results, false)
		for _, backend := range enginetest.Backends(t) {
			for _, threads := range []int{1, 2, 5} {
				enginetest.GuardPages(t, true, func() {
					defer engine.Use(backend)()
					compiled := tenon.Compile(func(struct{}) tensor { return build(newGraph(seed)) }, tenon.Threads(threads))
					if got, err := compiled.Call(t.Context(), struct{}{}); err != nil || !tenontest.Equal(t, got, want[0]) {
						t.Errorf("scatter %d on %s with %d threads: error %v", seed, backend.Name, threads, err)
					}
				})
			}
		}
	}
}

func TestDonatingChangesNoResultOfARandomGraph(t *testing.T) {
	build := func(g *graph) []tensor {
		g.made = []tensor{g.dense(g.dtype(), -3, 4, g.sizes()...)}
		for range 1 + g.IntN(8) {
			x := pick(g, g.made...)
			if _, y := g.binary(x); x.Rank() == 0 || g.chance(3) {
				g.made = append(g.made, g.note("binary", y))
			} else if g.chance(2) {
				g.made = append(g.made, g.note(g.update(x)))
			} else {
				g.made = append(g.made, g.step(x))
			}
		}
		return []tensor{pick(g, g.made...), g.made[len(g.made)-1], pick(g, g.made...)}
	}
	backends, count := enginetest.Backends(t), *graphCount/3
	if testing.Short() {
		count /= 10
	}
	for seed := *firstSeed; seed < *firstSeed+count && !t.Failed(); seed++ {
		backend := backends[seed%len(backends)]
		g, want := evaluate(t, backend, seed, build, false)
		restore := engine.Use(backend)
		// The results of a call are tensors that nothing else shares.
		inputs, _ := tenon.Compile(slices.Clone[[]tensor]).Call(t.Context(), g.inputs)
		got, err := tenon.Compile(func(inputs []tensor) []tensor {
			traced := newGraph(seed)
			traced.replace = func(number int, _ tensor) tensor { return inputs[number] }
			return build(traced)
		}).Call(t.Context(), tenon.Donate(inputs))
		if restore(); err != nil || !slices.EqualFunc(got, want, func(a, b tensor) bool { return tenontest.Within(t, a, b, g.tolerance()) }) {
			t.Errorf("%s, -seed %d: error %v in\n%s", backend.Name, seed, err, strings.Join(g.log, "\n"))
		}
	}
}
