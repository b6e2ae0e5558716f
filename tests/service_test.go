package tenon_test

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

func init() {
	packageFunctions["ReadStats"] = tenon.ReadStats
	packageFunctions["WithThreads"] = func(ctx context.Context, n int, x tenon.Tensor) error {
		return tenon.Eval(tenon.WithThreads(ctx, n), x)
	}
	packageFunctions["SetMemoryLimit"] = func(bytes int, x tenon.Tensor) error {
		defer tenon.SetMemoryLimit(0)
		tenon.SetMemoryLimit(min(bytes, 1<<30))
		return tenon.Eval(context.Background(), x)
	}
}

func TestCountersMissNoCall(t *testing.T) {
	x, before := vector(1, 2), tenon.ReadStats()
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		time.Sleep(20 * time.Millisecond)
		return x.Exp()
	})
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 100 {
				mustCall(t, f, x)
			}
		})
	}
	group.Wait()
	after := tenon.ReadStats()
	if after.Calls-before.Calls != 800 || after.CacheHits-before.CacheHits != 799 ||
		after.Compilations-before.Compilations != 1 || after.CompileTime-before.CompileTime < 20*time.Millisecond {
		t.Errorf("from %+v to %+v", before, after)
	}
}

const mebibyte = 1 << 20

// allowOnly limits the process to so much beyond what other tests have left.
func allowOnly(t *testing.T, bytes int) {
	t.Cleanup(func() { tenon.SetMemoryLimit(0) })
	for range 3 { // until the pools, and the cleanups of what they held, have let go
		tenon.SetMemoryLimit(mebibyte)
		_, _ = memory.Allocate(mebibyte)
	}
	tenon.SetMemoryLimit(tenon.ReadStats().BytesHeld + bytes)
}

func TestTheMemoryLimitCountsWhatIsAlive(t *testing.T) {
	allowOnly(t, 20*mebibyte)
	large := func() tenon.Tensor { return tenon.Ones(tenon.U8, 8*mebibyte).Neg() }
	for range 10 {
		mustSucceed(t, tenon.Eval(t.Context(), large())) // garbage makes way
	}
	first, second, third := large(), large(), large()
	mustSucceed(t, tenon.Eval(t.Context(), first, second))
	expectError(t, tenon.Eval(t.Context(), third), tenon.ErrMemory, "service_test.go", "needs 8.0 MiB", "in use")
	tenon.Release(first)
	mustSucceed(t, tenon.Eval(t.Context(), third))
	runtime.KeepAlive(second)
}

func TestTheMemoryLimitCountsPackedWeights(t *testing.T) {
	if backend, _ := engine.Current(); !backend.Machine().Generates() {
		t.Skip("only generated code packs weights")
	}
	x, weights := tenon.Ones(tenon.F32, 16, 2048), tenon.Wrap(make([]float32, 2048*1024), 2048, 1024)
	product := func(x tenon.Tensor) tenon.Tensor { return x.MatMul(weights) }
	mustSucceed(t, tenon.Eval(t.Context(), x))
	allowOnly(t, 6*mebibyte)
	first, second := tenon.Compile(product), tenon.Compile(product)
	_, err := first.Call(t.Context(), x)
	expectError(t, err, tenon.ErrMemory, "MatMul", "needs 8.0 MiB")

	// With room for one copy, each function's packed weights make way for the other's.
	allowOnly(t, 14*mebibyte)
	before := tenon.ReadStats().Compilations
	mustCall(t, first, x)
	mustCall(t, second, x)
	mustCall(t, first, x)
	if after := tenon.ReadStats(); after.Compilations-before != 3 || after.BytesHeld > after.MemoryLimit {
		t.Errorf("after %d compilations: %+v", after.Compilations-before, after)
	}
}

func TestCallsTogetherStayWithinTheMemoryLimit(t *testing.T) {
	f, x := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.Expand(seq.Of(mebibyte)).Neg() }), tenon.Scalar[float32](1)
	allowOnly(t, 18*mebibyte)
	var results [8]tenon.Tensor
	var failures [8]error
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() { results[i], failures[i] = f.Call(t.Context(), x) })
	}
	group.Wait()
	refused := 0
	for _, err := range failures {
		if errors.Is(err, tenon.ErrMemory) {
			refused++
		}
	}
	if refused != 4 {
		t.Errorf("want 4 of 8 results of 4 MiB refused, got %v", failures)
	}
	runtime.KeepAlive(&results)
}

func TestATerabyteIsRefusedUnallocated(t *testing.T) {
	allowOnly(t, 1<<30)
	column := tenon.Ones(tenon.F32, 1<<19, 1)
	size := bytesAllocatedBy(func() {
		expectError(t, tenon.Eval(t.Context(), column.MatMul(column.Permute())), tenon.ErrMemory, "MatMul", "1.0 TiB")
	})
	if size > mebibyte {
		t.Errorf("%d bytes were allocated", size)
	}
}

func TestKernelsAreLabelledForTheProfiler(t *testing.T) {
	f, line := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.MatMul(x).Softmax(1) }), thisLine()
	x := tenon.Ones(tenon.F32, 200, 200)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	goroutines := func() string {
		var dump bytes.Buffer
		_ = pprof.Lookup("goroutine").WriteTo(&dump, 1) // a buffer takes everything
		return dump.String()
	}
	pprof.Do(ctx, pprof.Labels("route", "test"), func(ctx context.Context) {
		mustCall(t, f, x) // with a context that has no labels
		_, err := f.Call(ctx, x)
		if mustSucceed(t, err); !strings.Contains(goroutines(), `{"route":"test"}`) {
			t.Error("the caller lost its own labels")
		}
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() {
			for ctx.Err() == nil {
				_, _ = f.Call(ctx, x)
			}
		})
		want := `{"route":"test", "tenon_kernel":"matmul", "tenon_line":"` + strings.TrimSuffix(line, ": ") + `", "tenon_shape":"[200 200]"}`
		for !strings.Contains(goroutines(), want) {
			if ctx.Err() != nil {
				t.Fatalf("no goroutine had the labels %s", want)
			}
		}
	})
}
