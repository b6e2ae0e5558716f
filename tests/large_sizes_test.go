//go:build integration && (amd64 || arm64)

package tenon_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
)

func TestTwentyThousandShapesTakeBoundedMemory(t *testing.T) {
	const shapes = 20_000
	f := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.MulScalar(2).AddScalar(1).Sum() })
	ones := make([]float32, shapes)
	for i := range ones {
		ones[i] = 1
	}
	var early int64
	for i := range shapes {
		size := 1 + i*7919%shapes // out of order, so that long and short kernels both fill the cache early
		expectValues(t, mustCall(t, f, tenon.Wrap(ones[:size])), float32(3*size))
		if i == shapes/2 {
			early = liveBytes()
		}
	}
	if late := liveBytes(); late > early+mebibyte {
		t.Errorf("live memory went from %d to %d bytes", early, late)
	}
	mustCall(t, f, vector(1)) // which keeps its caches alive until here
}

func TestAChainAMillionDeepTakesLinearMemory(t *testing.T) {
	allocatedFor := func(depth int) uint64 {
		return bytesAllocatedBy(func() { expectValues(t, chainOf(depth), float32(depth), float32(depth+1)) })
	}
	if short, long := allocatedFor(100_000), allocatedFor(1_000_000); long > 15*short {
		t.Errorf("ten times the depth allocates %d bytes, after %d", long, short)
	}
}

func TestMoreThanTwoToThe31Elements(t *testing.T) {
	const length = 1<<31 + 1000
	x := tenon.Iota(tenon.NewShape(tenon.I64, length), 0).Cast(tenon.U8)
	mustSucceed(t, tenon.Eval(t.Context(), x))
	defer tenon.Release(x)
	// Element i is i mod 256.
	expectValues(t, x.Slice(0, length-2, length).Cast(tenon.F32), 998%256, 999%256)
	expectValues(t, x.Take(0, tenon.FromSlice([]int{1<<31 - 1, 1<<31 + 7, -1})).Cast(tenon.F32), 255, 7, 999%256)
	sum, err := tenon.Item[int64](x.Cast(tenon.I64).Sum())
	if rest := int64(length % 256); err != nil || sum != length/256*(255*256/2)+rest*(rest-1)/2 {
		t.Errorf("the sum is %d (%v)", sum, err)
	}
}
