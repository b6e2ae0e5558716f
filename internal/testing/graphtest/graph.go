package native_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

var (
	graphCount = flag.Int("graphs", 1500, "how many random graphs to try")
	firstSeed  = flag.Int("seed", 0, "the seed of the first one")
)

// againstPortable compares what build returns on each generated back end, lazily and compiled, with portable's answer.
func againstPortable(t *testing.T, count int, build func(g *graph) []tenon.Tensor) {
	if testing.Short() {
		count /= 10
	}
	portable, _ := engine.Open("portable")
	for _, backend := range enginetest.Backends(t) {
		if backend.Native() == nil {
			continue
		}
		for seed := *firstSeed; seed < *firstSeed+count && !t.Failed(); seed++ {
			enginetest.GuardPages(t, seed%4 != 0, func() {
				g, want := evaluate(t, portable, seed, build, false)
				_, got := evaluate(t, backend, seed, build, seed%3 == 0)
				for i := range got {
					if !tenontest.Within(t, got[i], want[i], g.tolerance()) {
						t.Errorf("%s, -seed %d, result %d of\n%s", backend.Name, seed, i, strings.Join(g.log, "\n"))
					}
				}
			})
		}
	}
}

// evaluate builds a seed's graph. When it is compiled, every other input is a constant.
func evaluate(t *testing.T, backend *engine.Backend, seed int, build func(g *graph) []tenon.Tensor, compiled bool) (*graph, []tenon.Tensor) {
	defer engine.Use(backend)()
	g := newGraph(seed)
	results := build(g)
	err := context.Cause(t.Context())
	if compiled {
		results, err = tenon.Compile(func(inputs []tenon.Tensor) []tenon.Tensor {
			traced := newGraph(seed)
			traced.replace = func(number int, input tenon.Tensor) tenon.Tensor {
				if (number+seed/3)%2 == 0 {
					return inputs[number]
				}
				return input
			}
			return build(traced)
		}).Call(t.Context(), g.inputs)
	}
	if err == nil {
		err = tenon.Eval(t.Context(), results)
	}
	if err != nil {
		t.Fatalf("%s, -seed %d: %v\n%s", backend.Name, seed, err, strings.Join(g.log, "\n"))
	}
	return g, results
}

// graph builds random tensor code. Its inputs are small whole numbers, so that
// every back end must agree exactly until a function that rounds is applied.
type graph struct {
	*rand.Rand
	rounds  bool
	inputs  []tenon.Tensor
	replace func(number int, input tenon.Tensor) tenon.Tensor
	made    []tenon.Tensor
	log     []string
}

func newGraph(seed int) *graph { return &graph{Rand: rand.New(rand.NewPCG(uint64(seed), 1))} }

func (g *graph) tolerance() tenontest.Tolerance {
	if g.rounds {
		return tenontest.Tolerance{Abs: 5e-4, Rel: 5e-4}
	}
	return tenontest.Tolerance{}
}

func (g *graph) note(what string, t tenon.Tensor) tenon.Tensor {
	g.log = append(g.log, fmt.Sprintf("%s: %v", what, t.Shape()))
	return t
}

func pick[T any](g *graph, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *graph) chance(oneIn int) bool { return g.IntN(oneIn) == 0 }

func (g *graph) size() int {
	if g.chance(60) {
		return 0
	}
	return pick(g, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 65, 130)
}

const mostElements = 20_000

func count(sizes []int) int { return tenon.NewShape(tenon.F32, sizes...).Count() }

func (g *graph) sizes() (sizes []int) {
	for range pick(g, 0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 5) {
		if size := g.size(); count(sizes)*size <= mostElements {
			sizes = append(sizes, size)
		}
	}
	return sizes
}

// dense returns an input of whole numbers from low to below high.
func (g *graph) dense(dt tenon.DType, low, high int, sizes ...int) tenon.Tensor {
	data := make([]int32, count(sizes))
	for i := range data {
		data[i] = int32(low + g.IntN(high-low))
	}
	input := tenon.FromSlice(data).Reshape(sizes...).Cast(dt)
	if g.replace == nil && tenon.Eval(context.Background(), input) != nil {
		return input
	}
	if g.inputs = append(g.inputs, input); g.replace != nil {
		return g.replace(len(g.inputs)-1, input)
	}
	return input
}

// input returns an input that may be a transposed, offset, strided, reversed or broadcast view.
func (g *graph) input(dt tenon.DType, sizes ...int) tenon.Tensor {
	if len(sizes) == 0 || g.chance(2) {
		return g.dense(dt, -3, 4, sizes...)
	}
	axis, other, changed := g.IntN(len(sizes)), g.IntN(len(sizes)), append([]int{}, sizes...)
	switch g.IntN(5) {
	case 0, 1:
		changed[axis], changed[other] = sizes[other], sizes[axis]
		return g.note(fmt.Sprint("swapped ", axis, other), g.input(dt, changed...).SwapAxes(tenon.Axis(axis), tenon.Axis(other)))
	case 2:
		start, step := g.IntN(3), 1+g.IntN(2)
		changed[axis] = start + sizes[axis]*step
		return g.note(fmt.Sprint("sliced ", axis), g.dense(dt, -3, 4, changed...).SliceStep(tenon.Axis(axis), start, changed[axis], step))
	case 3:
		return g.note(fmt.Sprint("reversed ", axis), g.input(dt, sizes...).Reverse(tenon.Axis(axis)))
	}
	changed[axis] = 1
	return g.note(fmt.Sprint("broadcast ", axis), g.input(dt, changed...).BroadcastTo(tenon.NewShape(dt, sizes...)))
}

func TestRandomGraphs(t *testing.T) {
	againstPortable(t, *graphCount, func(g *graph) []tenon.Tensor {
		g.rounds = g.chance(3)
		x := g.note("input", g.input(g.dtype(), g.sizes()...))
		for range 1 + g.IntN(10) {
			g.made = append(g.made, x)
			x = g.step(x)
		}
		if g.chance(4) {
			return []tenon.Tensor{x, pick(g, g.made...)}
		}
		return []tenon.Tensor{x}
	})
}
