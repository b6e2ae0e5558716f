package native

import (
	"math/bits"
	"time"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Limits measures the most that a frame's threads can compute and read, when it is first asked for each.
type Limits struct {
	g     gen.Generator
	frame *run.Frame
	flops map[dtype.DType]float64
	reads map[int]float64 // by the bytes that are read again and again
}

// Limits returns the limits of frame's threads.
func (b *Backend) Limits(frame *run.Frame) *Limits {
	return &Limits{*gen.New(b.Machine(), b.machine), frame, map[dtype.DType]float64{}, map[int]float64{}}
}

// Err returns the first failure, after which the figures mean nothing.
func (l *Limits) Err() error { return l.g.Err }

// ComputeSeconds returns the least time for so many operations, in the type that s multiplies.
func (l *Limits) ComputeSeconds(s *plan.Step, flops float64) float64 {
	if flops == 0 {
		return 0
	}
	t := multipliedType(s)
	if l.flops[t] == 0 {
		const rounds = 1 << 14
		perRound := 2 * kernel.ProbeChains * l.g.VM.VectorBytes / t.Size()
		l.flops[t] = float64(perRound) * l.rate(kernel.MultiplyProbe{DType: t}, memory.Alignment, rounds, 0)
	}
	return flops / l.flops[t]
}

func multipliedType(s *plan.Step) dtype.DType {
	var word dtype.DType
	switch a := s.Algorithm.(type) {
	case *plan.QuantizedGEMM:
		return dtype.I8
	case *plan.ByteGEMM:
		return dtype.U8
	case *plan.Winograd:
		return a.PointType()
	case *plan.GEMM:
		word = a.B.Packing.Word
	case *plan.ImplicitGEMM:
		word = a.B.Packing.Word
	}
	switch {
	case word != 0:
		return word
	case s.Product != nil:
		return s.Product.Parts().DType
	case s.Call.Def.DType == dtype.F64:
		return dtype.F64
	}
	return dtype.F32
}

// ReadSeconds returns the least time to read bytes from whichever cache holds among of them.
func (l *Limits) ReadSeconds(bytes, among float64) float64 {
	if bytes == 0 {
		return 0
	}
	const least, most, longestCall = 16 << 10, 256 << 20, 1 << 20
	each := int(min(among, most, float64(memory.Limit()/8))) / l.frame.Threads()
	each = 1 << (bits.Len(uint(max(each, least))) - 1)
	if l.reads[each] == 0 {
		round := kernel.ReadProbeVectors * l.g.VM.VectorBytes
		perCall := min(each, longestCall)
		l.reads[each] = float64(round) * l.rate(kernel.ReadProbe{}, each, perCall/round, perCall)
	}
	return bytes / l.reads[each]
}

// rate returns the most rounds a second that all threads do together, in a few tries. Each
// has so many bytes of its own, and moves on through them by stride after each call.
func (l *Limits) rate(probe kernel.Description, each, rounds, stride int) (best float64) {
	const tries, leastRounds = 5, 1 << 18
	code, threads := l.g.Code(probe), l.frame.Threads()
	data, err := memory.New(each * threads)
	l.g.Fail(err)
	if l.g.Err != nil {
		return 1
	}
	defer data.Release()
	// Unwritten pages would all be the same one, and a processor may clock higher on zeros.
	floats := memory.As[float32](data.Bytes)
	for i := range floats {
		floats[i] = 1.23
	}
	calls := max(leastRounds/rounds, each/max(stride, 1)*min(stride, 1))
	for range tries {
		start := time.Now()
		l.g.Fail(l.frame.Parallel(threads, func(w *run.Worker, thread int) {
			scratch := w.Scratch(memory.Alignment + code.FrameBytes)
			frame := memory.As[uint64](scratch[memory.Alignment:])
			for call := range calls {
				frame[kernel.ProbeRounds] = uint64(rounds)
				frame[kernel.ProbeTo] = uint64(memory.Address(scratch))
				frame[kernel.ProbeFrom] = uint64(memory.Address(data.Bytes[thread*each+call*stride%each:]))
				code.Call(frame)
			}
		}))
		best = max(best, float64(threads*calls*rounds)/time.Since(start).Seconds())
	}
	return best
}
