package tenon_test

import (
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
)

var (
	batch, seq, key  = tenon.Name("batch"), tenon.Name("seq"), tenon.Name("key")
	feature, head, d = tenon.Name("feature"), tenon.Name("head"), tenon.Name("d")
)

func vector(values ...float32) tenon.Tensor { return tenon.FromSlice(values) }

// counting returns 0, 1, 2, ... as an evaluated F32 tensor with the given axes.
func counting(dims ...tenon.Dim) tenon.Tensor {
	s := tenon.NewShape(tenon.F32).Insert(0, dims...)
	values := make([]float32, s.Count())
	for i := range values {
		values[i] = float32(i)
	}
	return tenon.FromSlice(values).Reshape(s.Sizes()...).Named(s.Names()...)
}

func mustSucceed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectValues(t testing.TB, x tenon.Tensor, want ...float32) {
	t.Helper()
	if got, err := tenon.Data[float32](x); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v (error %v), want %v", got, err, want)
	}
}

// expectError requires an *Error of the given kind whose text holds each of parts.
func expectError(t testing.TB, err, kind error, parts ...string) {
	t.Helper()
	if _, ok := errors.AsType[*tenon.Error](err); !ok || !errors.Is(err, kind) {
		t.Errorf("got %v (%T), want an *Error of the kind %q", err, err, kind)
		return
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
}

// thisLine returns the caller's line as errors begin with it.
func thisLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d: ", path.Base(file), line)
}

func bytesAllocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func liveBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
