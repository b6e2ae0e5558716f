package tenon_test

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
)

func callAndRelease(ctx context.Context, b *testing.B, f *tenon.Func[tenon.Tensor, tenon.Tensor], x tenon.Tensor) {
	y, err := f.Call(ctx, x)
	if err != nil {
		b.Error(err)
	}
	tenon.Release(y)
}

// layers is a network of so many steps, each a product with the same weights.
func layers(steps, width int) *tenon.Func[tenon.Tensor, tenon.Tensor] {
	weights := tenon.Full(tenon.NewShape(tenon.F32, width, width), 1/float64(width))
	return tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		for range steps {
			x = x.MatMul(weights).Relu()
		}
		return x
	})
}

func BenchmarkCallOverhead(b *testing.B) {
	for _, c := range []struct{ steps, width int }{{1, 16}, {400, 512}} {
		f, x := layers(c.steps, c.width), tenon.Ones(tenon.F32, 1, c.width)
		for _, labels := range [][]string{nil, {"route", "test"}} {
			b.Run(fmt.Sprintf("steps=%d/labelled=%v", c.steps, labels != nil), func(b *testing.B) {
				ctx := pprof.WithLabels(b.Context(), pprof.Labels(labels...))
				for callAndRelease(ctx, b, f, x); b.Loop(); {
					callAndRelease(ctx, b, f, x)
				}
			})
		}
	}
}

func BenchmarkCallers(b *testing.B) {
	f, x := layers(8, 384), tenon.Ones(tenon.F32, 64, 384)
	callAndRelease(b.Context(), b, f, x)
	for _, callers := range []int{1, 2, 64} {
		b.Run(fmt.Sprint(callers), func(b *testing.B) {
			var group sync.WaitGroup
			var calls atomic.Int64
			for range callers {
				group.Go(func() {
					for calls.Add(1) <= int64(b.N) {
						callAndRelease(b.Context(), b, f, x)
					}
				})
			}
			group.Wait()
		})
	}
}

// BenchmarkLongProduct reports how late a deadline ends a call, and how long collections stop the world during one.
func BenchmarkLongProduct(b *testing.B) {
	f, x := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.MatMul(x) }), tenon.Ones(tenon.F32, 3072, 3072)
	callAndRelease(b.Context(), b, f, x)
	var delays []float64
	before := pauseCounts()
	for b.Loop() {
		deadline := time.Now().Add(50 * time.Millisecond)
		ctx, cancel := context.WithDeadline(b.Context(), deadline)
		time.AfterFunc(10*time.Millisecond, runtime.GC)
		if _, err := f.Call(ctx, x); err == nil {
			b.Fatal("the product is too short for this machine")
		}
		delays = append(delays, time.Since(deadline).Seconds())
		cancel()
	}
	after, longest := pauseCounts(), 0.0
	for i, count := range after.Counts {
		if count > before.Counts[i] {
			longest = after.Buckets[i+1]
		}
	}
	b.ReportMetric(1000*slices.Max(delays), "worst-ms-late")
	b.ReportMetric(1000*longest, "worst-ms-paused")
}

func pauseCounts() *metrics.Float64Histogram {
	sample := []metrics.Sample{{Name: "/sched/pauses/total/gc:seconds"}}
	metrics.Read(sample)
	return sample[0].Value.Float64Histogram()
}

func BenchmarkNewShapes(b *testing.B) {
	for _, shapes := range []int{2000, 20_000} {
		b.Run(fmt.Sprint(shapes), func(b *testing.B) {
			for values := make([]float32, shapes); b.Loop(); {
				f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.AddScalar(1).Sum() })
				for size := range shapes {
					callAndRelease(b.Context(), b, f, tenon.Wrap(values[:size]))
				}
			}
		})
	}
}

func chainOf(depth int) tenon.Tensor {
	x := vector(0, 1)
	for range depth {
		x = x.AddScalar(1)
	}
	return x
}

func BenchmarkLazyChain(b *testing.B) {
	for _, depth := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(depth), func(b *testing.B) {
			for b.Loop() {
				mustSucceed(b, tenon.Eval(b.Context(), chainOf(depth)))
			}
		})
	}
}
