package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/engine"
)

// Option changes how a compiled function runs. The zero Option changes nothing.
type Option struct{ apply func(*engine.Options) error }

// Threads limits each call to n threads. The default, and the most, is GOMAXPROCS.
func Threads(n int) Option {
	return Option{func(o *engine.Options) error {
		o.Threads = n
		return requirePositive("the number of threads", n)
	}}
}

// MemoryLimit refuses, with [ErrMemory], a call whose results and intermediate
// values would take more than so many bytes. [SetMemoryLimit] bounds all calls together.
func MemoryLimit(bytes int) Option {
	return Option{func(o *engine.Options) error {
		o.MemoryLimit = bytes
		return requirePositive("the memory limit", bytes)
	}}
}

// CacheLimit bounds the memory in which a function keeps its traces, each with its plan and the constants that it
// was the first to use. The default is 128 MiB. Eight traces are kept however large, and each counts for at least
// 256 KiB. When more shapes are in use than fit, those that come back soonest stay.
func CacheLimit(bytes int) Option {
	return Option{func(o *engine.Options) error {
		o.CacheLimit = max(bytes, fewestTracesKept*leastTraceBytes)
		return requirePositive("the cache limit", bytes)
	}}
}

// Precision says how far matrix products and convolutions of F32 may round their operands
// to gain speed. Sums lose no more than in F32, and a processor that would gain nothing does not round.
//
//   - F32: not at all, even beside quantised weights, which makes those several times slower.
//   - BF16: to BF16.
//   - I8: captured weights of any magnitude, and what they multiply, to bytes with a scale for each 32; the rest as
//     for BF16. A processor with no instruction for bytes takes more than 16 rows as 16-bit integers, with a scale
//     for each row and column.
//
// By default only the operand beside a quantised weight is rounded, to 8 bits. On a device nothing is, and BF16 and I8
// both round to BF16, which lets a GPU use its tensor cores.
func Precision(dt DType) Option {
	return Option{func(o *engine.Options) error {
		o.Precision = dtype.DType(dt)
		if dt != F32 && dt != BF16 && dt != I8 {
			return fault.New(ErrDType, "the precision must be f32, bf16 or i8, not %v", dt)
		}
		return nil
	}}
}

func requirePositive(what string, n int) error {
	if n <= 0 {
		return fault.New(ErrValue, "%s must be positive, not %d", what, n)
	}
	return nil
}

// Precision returns the type that [Precision] gave f, or 0.
func (f *Func[In, Out]) Precision() DType { return f.core().precision() }

func (f *function) precision() DType { return DType(f.options.Precision) }
