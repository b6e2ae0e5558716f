package tenon_test

import (
	"fmt"
	"math"
	"os"
	"testing"

	"github.com/tenon-ml/tenon"
)

func TestLargeZerosAreNotResidentUntilWritten(t *testing.T) {
	resident := func() (pages int) {
		text, err := os.ReadFile("/proc/self/statm")
		if _, scanErr := fmt.Sscan(string(text), new(int), &pages); err != nil || scanErr != nil {
			t.Fatal(err, scanErr)
		}
		return pages * os.Getpagesize()
	}
	const size = 256 << 20
	before, zeros := resident(), tenon.Zeros(tenon.U8, size)
	write := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		return x.DynamicUpdate(tenon.Ones(tenon.U8, 4), tenon.Axis(0).At(tenon.Scalar(1000)))
	})
	if err := tenon.Eval(t.Context(), zeros); err != nil {
		t.Fatal(err)
	}
	written, err := write.Call(t.Context(), tenon.Donate(zeros))
	if err != nil {
		t.Fatal(err)
	}
	defer tenon.Release(written)
	if sum, err := tenon.Item[int](written.Slice(0, 0, 1<<16).Cast(tenon.I64).Sum()); sum != 4 {
		t.Errorf("the sum is %d, %v", sum, err)
	}
	if grown := resident() - before; grown > size/2 {
		t.Errorf("%d bytes of zeros made %d resident", size, grown)
	}
}

func TestLargeZerosOverUsedMemory(t *testing.T) {
	shape := tenon.NewShape(tenon.F32, 1<<18+5)
	for _, value := range []float64{1, 0, math.Copysign(0, -1)} {
		filled := tenon.Full(shape, value)
		values, err := tenon.Data[float32](filled)
		if err != nil {
			t.Fatal(err)
		}
		for i, got := range values {
			if math.Float32bits(got) != math.Float32bits(float32(value)) {
				t.Fatalf("element %d is %v, want %v", i, got, value)
			}
		}
		tenon.Release(filled)
	}
}
