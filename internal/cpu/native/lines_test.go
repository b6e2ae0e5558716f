package native_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

func TestLongLinesGiveTheSameBitsOnAnyThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	x := graphtest.Patterned(graphtest.New(1), 0, tenon.F32, 150_001)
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
		{"Top50", topK(50)}, {"Top2000", topK(2000)}, {"CumSum", tensor.CumSum}, {"CumMax", tensor.CumMax},
		{"CumProd", tensor.CumProd},
	} {
		run := func(pattern, rows, columns int, axis tenon.Axis) {
			b.Run(fmt.Sprintf("%s/%s-%dx%d-axis%d", op.name, graphtest.Patterns[pattern].Name, rows, columns,
				int(axis)), func(b *testing.B) {
				benchmarkOn(b, graphtest.Patterned(graphtest.New(1), pattern, tenon.F32, rows, columns),
					func(x tensor) tensor { return op.f(x, axis) })
			})
		}
		for _, sizes := range [][2]int{
			{1, 400_000}, {1, 4_000_000}, {64, 16_384}, {20, 50_000}, {1024, 1024}, {3001, 333}, {100_000, 10},
		} {
			run(0, sizes[0], sizes[1], 1)
		}
		run(0, 1024, 1024, 0)
		for pattern := 1; pattern < len(graphtest.Patterns); pattern++ {
			run(pattern, 1, 400_000, 1)
		}
	}
}
