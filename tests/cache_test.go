package tenon_test

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/tenon-ml/tenon"
)

// causalMasks each give a lower triangle of ones, which a trace holds as a constant.
var causalMasks = map[string]func(n int) tenon.Tensor{
	"folded": func(n int) tenon.Tensor { return tenon.Ones(tenon.F32, n, n).Tril(0) },
	"from a slice": func(n int) tenon.Tensor {
		values := make([]float32, n*n)
		for row := range n {
			for column := range row + 1 {
				values[row*n+column] = 1
			}
		}
		return tenon.FromSlice(values, n, n)
	},
}

func runManyLengths(t *testing.T, mask func(n int) tenon.Tensor, count int) *tenon.Func[tenon.Tensor, tenon.Tensor] {
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.Mul(mask(x.Size(0))).Sum() })
	for n := 1400; n < 1400+count; n++ {
		expectValues(t, call(t, f, tenon.Ones(tenon.F32, n)), float32(n*(n+1)/2))
	}
	return f
}

func TestTracesAreWeighedByTheirConstants(t *testing.T) {
	for name, mask := range causalMasks {
		runtime.GC()
		before := tenon.ReadStats().BytesHeld
		f := runManyLengths(t, mask, 32) // 245 MiB of masks
		runtime.GC()
		if grown := tenon.ReadStats().BytesHeld - before; grown > 160<<20 {
			t.Errorf("%s: the traces hold %d MiB", name, grown>>20)
		}
		runtime.KeepAlive(f)
	}
}

func TestCachesGiveWayToTheMemoryLimit(t *testing.T) {
	allowOnly(t, 40<<20)
	for _, mask := range causalMasks {
		f := runManyLengths(t, mask, 10)
		mustSucceed(t, tenon.Eval(t.Context(), tenon.Ones(tenon.U8, 32<<20)))
		runtime.KeepAlive(f)
	}
	for length := 200_001; length < 200_011; length += 2 { // each has tables of its own
		mustSucceed(t, tenon.Eval(t.Context(), tenon.Ones(tenon.F32, length/2).FFT()))
	}
	mustSucceed(t, tenon.Eval(t.Context(), tenon.Ones(tenon.U8, 32<<20)))
}

func TestZerosCountUntilTheyAreReleased(t *testing.T) {
	allowOnly(t, 48<<20)
	first, second := tenon.Zeros(tenon.U8, 32<<20), tenon.Zeros(tenon.U8, 32<<20)
	mustSucceed(t, tenon.Eval(t.Context(), first))
	expectError(t, tenon.Eval(t.Context(), second), tenon.ErrMemory, "32.0 MiB")
	tenon.Release(first)
	mustSucceed(t, tenon.Eval(t.Context(), second))
}

func TestLimitsOnAddressesGiveErrMemory(t *testing.T) {
	const inChild = "TENON_TEST_UNDER_ULIMIT"
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("needs Linux's ulimit, and a gigabyte")
	}
	if os.Getenv(inChild) == "" {
		for _, limit := range []string{"-v 2000000", "-d 600000"} {
			script := "ulimit " + limit + ` && exec "$0" -test.run "^$1$"`
			child := exec.CommandContext(t.Context(), "sh", "-c", script, os.Args[0], t.Name())
			child.Env = append(os.Environ(), inChild+"=1")
			if output, err := child.CombinedOutput(); err != nil {
				t.Errorf("ulimit %s: %v\n%.600s", limit, err, output)
			}
		}
		return
	}
	// Growing sizes leave the heap full of gaps that are too small.
	for _, size := range []int{8 << 20, 24 << 20, 72 << 20} {
		var kept []tenon.Tensor
		var err error
		for err == nil {
			kept = append(kept, tenon.Ones(tenon.U8, size))
			err = tenon.Eval(t.Context(), kept)
		}
		if !errors.Is(err, tenon.ErrMemory) || len(kept) < 2 {
			t.Fatalf("tensor %d of %d bytes: %v", len(kept), size, err)
		}
		tenon.Release(kept)
	}
}

// tracesInLastRound calls a function on so many sizes in turn, three times over.
func tracesInLastRound(t *testing.T, sizes int, options ...tenon.Option) (traces int) {
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		traces++
		return x.Reshape(x.Size(0)).Sum() // which fixes the size
	}, options...)
	for range 3 {
		traces = 0
		for n := range sizes {
			expectValues(t, call(t, f, tenon.Ones(tenon.F32, n)), float32(n))
		}
	}
	return traces
}

func TestTheCacheLimitDecidesHowManyOfACycleAreTracedAgain(t *testing.T) {
	for _, c := range []struct{ limit, sizes, fewest, most int }{
		{1, 8, 0, 0},
		{1, 9, 1, 2},
		{16 << 20, 64, 0, 0},
		{16 << 20, 100, 36, 44}, // at least seven eighths of the 64 that fit are used
		{256 << 20, 600, 0, 0},
	} {
		if traces := tracesInLastRound(t, c.sizes, tenon.CacheLimit(c.limit)); traces < c.fewest || traces > c.most {
			t.Errorf("%d sizes in %d bytes took %d traces, want %d to %d", c.sizes, c.limit, traces, c.fewest, c.most)
		}
	}
	_, err := tenon.Compile(tenon.Tensor.Neg, tenon.CacheLimit(0)).Call(t.Context(), tenon.Ones(tenon.F32))
	expectError(t, err, tenon.ErrValue, "the cache limit must be positive")
}
