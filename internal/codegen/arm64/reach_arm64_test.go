package arm64

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// words stays off the stack, which may move.
var words = make([]byte, 64)

// execute runs a kernel on 16 words that start as 0 to 15, and returns them.
// Its argument lies offset bytes before them.
func execute(t *testing.T, offset int, write func(b *vm.Builder, at vm.Address)) []int32 {
	t.Helper()
	b := vm.NewBuilder(NEON(Extensions{}), 4, 1)
	write(b, vm.At(b.Argument(0), offset))
	code, err := run.Load(b.Finish())
	if err != nil {
		t.Fatal(err)
	}
	values, frame := memory.As[int32](words), make([]uint64, code.FrameBytes/8)
	for i := range values {
		values[i] = int32(i)
	}
	frame[0] = uint64(int(memory.Address(words)) - offset)
	code.Call(frame)
	return values
}

func TestOffsetsAtTheEndsOfEachReach(t *testing.T) {
	want := []int32{8, 9, 10, 11, 12, 13, 14, 15, 2, 2, 2, 11, 3, 13, 5, 15}
	for _, edge := range []int{0, 256, 1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 24, 1 << 31, 1 << 40} {
		for _, near := range []int{-64, -48, -32, -16, -4, -1, 0, 1, 16, 4095} {
			for _, offset := range []int{edge + near, near - edge} {
				got := execute(t, offset, func(b *vm.Builder, at vm.Address) {
					everyOther := func(from vm.Address) func(int) vm.Run {
						return func(int) vm.Run { return vm.Run{Start: from, Stride: 8, Count: 2} }
					}
					two := b.Broadcast(dtype.I32, at.Plus(8))
					odd := b.LoadRuns(dtype.I32, 1, everyOther(at.Plus(12)))
					b.Store(dtype.I32, at, 8, b.Load(dtype.I32, at.Plus(32), 8))
					b.Store(dtype.I32, at.Plus(32), 3, two)
					b.StoreRuns(dtype.I32, 1, everyOther(vm.At(b.Locate(at), 48)), odd)
				})
				if !slices.Equal(got, want) {
					t.Errorf("offset %d: got %v, want %v", offset, got, want)
				}
			}
		}
	}
}

// Neither a conditional branch nor a load from the code's own address reaches past 1 MB.
func TestALoopAndAPoolOfOverAMegabyte(t *testing.T) {
	const terms, turns = 70_000, 3
	got := execute(t, 0, func(b *vm.Builder, at vm.Address) {
		sum := b.Load(dtype.I32, at, 4).Variable(1)
		b.Times(turns, func() {
			for term := range terms {
				sum.Update(vm.Add, sum, sum.Const(float64(term)))
				sum.Update(vm.Sub, sum, sum.Const(float64(term-1)))
			}
		})
		b.Store(dtype.I32, at, 4, sum)
	})
	for lane, value := range got[:4] {
		if want := int32(lane + terms*turns); value != want {
			t.Errorf("lane %d: got %d, want %d", lane, value, want)
		}
	}
}
