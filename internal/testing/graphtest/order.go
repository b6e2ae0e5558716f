package native_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

func init() { moreSteps = append(moreSteps, (*graph).order, (*graph).cumulate) }

func (g *graph) order(x tensor) (string, tensor) {
	axis, order := g.axis(x), pick(g, tenon.Ascending, tenon.Descending)
	size := x.Size(axis)
	k := min(pick(g, 1, 1+g.IntN(8), g.IntN(size/24+1), g.IntN(size+1)), size)
	values, positions := x.TopK(axis, k, order)
	results := []tensor{x.Sort(axis, order), values}
	if !g.rounds { // values that differ by rounding may change places
		results = append(results, x.ArgSort(axis, order), positions)
	}
	which := g.IntN(len(results))
	return fmt.Sprint("order ", which, " along ", axis, " direction ", order, " k ", k), results[which]
}

func (g *graph) cumulate(x tensor) (string, tensor) {
	axis, backwards := g.axis(x), g.chance(4)
	if backwards {
		x = x.Reverse(axis)
	}
	results := []tensor{x.CumMax(axis), x.CumMin(axis)}
	if !g.rounds {
		results = append(results, g.small(x).CumSum(axis), x.Sign().CumProd(axis))
	}
	which := g.IntN(len(results))
	y := results[which]
	if backwards {
		y = y.Reverse(axis)
	}
	return fmt.Sprint("scan ", which, " along ", axis, " backwards ", backwards), y
}

// patterns give the element at each position of a line.
var patterns = []struct {
	name string
	at   func(g *graph, position, length int) float64
}{
	{"random", func(g *graph, _, _ int) float64 { return 100 * g.NormFloat64() }},
	{"ascending", func(_ *graph, position, _ int) float64 { return float64(position) }},
	{"descending", func(_ *graph, position, _ int) float64 { return -float64(position) }},
	{"constant", func(*graph, int, int) float64 { return 1 }},
	{"organ-pipe", func(_ *graph, position, length int) float64 { return float64(min(position, length-position)) }},
	{"special", func(g *graph, _, _ int) float64 {
		return pick(g, 0, math.Copysign(0, -1), 1, -1, math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), 1e-40, -1e-40)
	}},
}

func patterned(g *graph, pattern int, dt tenon.DType, sizes ...int) tensor {
	data, length := make([]float64, count(sizes)), sizes[len(sizes)-1]
	for i := range data {
		data[i] = patterns[pattern].at(g, i%length, length)
	}
	return tenon.FromSlice(data).Reshape(sizes...).Cast(dt)
}

func (g *graph) longLines() []int {
	if g.chance(4) {
		return []int{1 + g.IntN(3), pick(g, 16_384, 16_385, 32_769, 40_000, 65_536, 70_001)}
	}
	if g.chance(3) {
		return []int{1 + g.IntN(5), 1 + g.IntN(pick(g, 600, 5000, 20_000))}
	}
	return g.sizesWithin(1<<16, 2+g.IntN(2))
}

// withSigns adds a result that tells -0 from +0.
func withSigns(y tensor) []tensor {
	wide := y.Cast(tenon.F64)
	return []tensor{y, wide.Const(1).Div(wide)}
}

func TestRandomLongOrders(t *testing.T) {
	againstPortable(t, *graphCount/25, func(g *graph) []tensor {
		x := g.note("input", patterned(g, g.IntN(len(patterns)), g.dtype(), g.longLines()...))
		return withSigns(g.note(g.order(pick(g, x, x, x.SwapAxes(0, -1), x.Reverse(-1)))))
	})
}

func TestRandomLongScans(t *testing.T) {
	againstPortable(t, *graphCount/40, func(g *graph) []tensor {
		return withSigns(g.note(g.cumulate(g.note("input", g.input(g.dtype(), g.longLines()...)))))
	})
}

func TestLongLinesGiveTheSameBitsOnAnyThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	x := patterned(newGraph(1), 0, tenon.F32, 150_001)
	enginetest.EachBackend(t, func(t *testing.T) {
		var first []float64
		for _, threads := range []int{1, 2, 5} {
			runtime.GOMAXPROCS(threads)
			_, top := x.TopK(0, 100, tenon.Descending)
			var got []float64
			for _, y := range []tensor{x.CumSum(0), x.Sort(0, tenon.Ascending), x.ArgSort(0, tenon.Descending), top} {
				values, err := tenon.Data[float64](y.Cast(tenon.F64))
				if err != nil {
					t.Fatal(err)
				}
				got = append(got, values...)
			}
			if first == nil {
				first = got
			} else if !slices.Equal(got, first) {
				t.Errorf("%d threads give other values than one", threads)
			}
		}
	})
}

func benchmarkOn(b *testing.B, x tensor, f func(tensor) tensor) {
	if err := tenon.Eval(b.Context(), x); err != nil {
		b.Fatal(err)
	}
	compiled := tenon.Compile(f)
	call := func() {
		y, err := compiled.Call(b.Context(), x)
		if err != nil {
			b.Fatal(err)
		}
		tenon.Release(y)
	}
	for call(); b.Loop(); {
		call()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*x.Shape().Count()), "ns/element")
}

func BenchmarkOrder(b *testing.B) {
	topK := func(k int) func(tensor, tenon.Axis) tensor {
		return func(x tensor, axis tenon.Axis) tensor {
			_, positions := x.TopK(axis, min(k, x.Size(axis)/2), tenon.Descending)
			return positions
		}
	}
	for _, op := range []struct {
		name string
		f    func(tensor, tenon.Axis) tensor
	}{
		{"Sort", func(x tensor, axis tenon.Axis) tensor { return x.Sort(axis, tenon.Ascending) }},
		{"ArgSort", func(x tensor, axis tenon.Axis) tensor { return x.ArgSort(axis, tenon.Ascending) }},
		{"Top50", topK(50)}, {"Top2000", topK(2000)}, {"CumSum", tensor.CumSum}, {"CumMax", tensor.CumMax}, {"CumProd", tensor.CumProd},
	} {
		run := func(pattern, rows, columns int, axis tenon.Axis) {
			b.Run(fmt.Sprintf("%s/%s-%dx%d-axis%d", op.name, patterns[pattern].name, rows, columns, int(axis)), func(b *testing.B) {
				benchmarkOn(b, patterned(newGraph(1), pattern, tenon.F32, rows, columns), func(x tensor) tensor { return op.f(x, axis) })
			})
		}
		for _, sizes := range [][2]int{{1, 400_000}, {1, 4_000_000}, {64, 16_384}, {20, 50_000}, {1024, 1024}, {3001, 333}, {100_000, 10}} {
			run(0, sizes[0], sizes[1], 1)
		}
		run(0, 1024, 1024, 0)
		for pattern := 1; pattern < len(patterns); pattern++ {
			run(pattern, 1, 400_000, 1)
		}
	}
}
