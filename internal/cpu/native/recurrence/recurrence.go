// Package recurrence runs many iterations of a small loop in each call of one kernel.
package recurrence

import (
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Run does up to length iterations on the carry that operands start with, where it lies, and returns how many.
// It does fewer if the next would fail, or is refused by a While's test.
type Run func(f *run.Frame, operands, stacked [][]byte, length int) (done int, err error)

const (
	costPerCall  = 200_000 // instructions, so that a call returns to Go after about 100 µs
	loopOverhead = 16      // of an iteration, for the latency that its few instructions do not show
)

// Prepare generates the kernel.
func Prepare(g *gen.Generator, r *plan.Recurrence) Run {
	k := kernel.Recurrence{Recurrence: r}
	code := g.Code(k)
	// A worker's scratch memory holds the counter, then what the kernel keeps, and then its frame.
	frameAt := memory.Alignment + memory.Align(k.ScratchBytes(g.VM))
	size, perCall := frameAt+g.FrameBytes, costPerCall/(r.Cost+loopOverhead)
	firstSliced := len(r.InMemory)

	return func(f *run.Frame, operands, stacked [][]byte, length int) (done int, err error) {
		sliceOf := func(whole []byte) uint64 {
			index := done
			if r.Reverse {
				index = length - 1 - done
			}
			return gen.AddressOf(whole) + uint64(len(whole)/length*index)
		}
		err = f.Serial(1, func(w *run.Worker, _ int) {
			scratch := w.Scratch(size)
			left, frame := memory.As[int32](scratch[:4]), memory.As[uint64](scratch[frameAt:])
			frame[kernel.RecurrenceCount] = gen.AddressOf(scratch)
			frame[kernel.RecurrenceScratch] = gen.AddressOf(scratch[memory.Alignment:])
			pointers := frame[kernel.RecurrencePointers:]
			for left[0] = 0; left[0] == 0 && done < length && !f.Cancelled(); {
				for i, operand := range operands {
					pointers[i] = gen.AddressOf(operand)
				}
				for i := firstSliced; i < firstSliced+r.Sliced; i++ {
					pointers[i] = sliceOf(operands[i])
				}
				for i, y := range stacked {
					pointers[len(operands)+i] = sliceOf(y)
				}
				count := min(length-done, perCall)
				left[0] = int32(count)
				code.Call(frame)
				done += count - int(left[0])
			}
		})
		return done, err
	}
}
