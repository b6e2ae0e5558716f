// Package portable runs every primitive, for every element type, in plain Go. It
// is the definition that generated code is tested against, and the fallback for
// whatever that does not cover.
//
// It computes in int64, float64 or complex128 and narrows on storing. For the
// basic operations that is the same as computing in the narrow type.
package portable

import (
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// kernel computes def from args into out.
type kernel func(f *run.Frame, def *ir.Def, args []array, out array) error

func kernelFor(op ir.Op) kernel {
	switch op {
	case ir.Iota:
		return iotaKernel
	case ir.Reshape:
		return elementwise
	case ir.BitCast, ir.Repack:
		return bitCast
	case ir.Threefry:
		return threefry
	case ir.Gather:
		return gather
	case ir.Scatter:
		return scatter
	case ir.CheckIndex:
		return checkIndex
	case ir.Reduce:
		return reduce
	case ir.Cumulative:
		return cumulative
	case ir.Sort, ir.ArgSort:
		return sortKernel
	case ir.Quantize:
		return quantize
	case ir.Dequantize:
		return dequantize
	case ir.Dot:
		return dot
	case ir.FFT:
		return fourier
	case ir.Cholesky:
		return cholesky
	case ir.TriangularSolve:
		return triangularSolve
	case ir.Conv:
		return conv
	case ir.Attention:
		return attention
	}
	if op.Class() == ir.Elementwise && !op.Composite() {
		return elementwise
	}
	return nil
}

// HasKernel reports whether a Call of op can run here.
func HasKernel(op ir.Op) bool { return kernelFor(op) != nil }

// Prepare returns the step that runs call.
func Prepare(call *plan.Call) (run.Step, error) {
	compute := kernelFor(call.Def.Op)
	if compute == nil {
		return nil, fault.New(fault.ErrBackend, "no kernel for %v", call.Def.Op)
	}
	return func(f *run.Frame) error {
		args, out := arraysOf(f, call)
		return compute(f, &call.Def, args, out)
	}, nil
}

func arraysOf(f *run.Frame, call *plan.Call) (args []array, out array) {
	view := func(a *plan.Access, dims []int) array {
		return array{f.Buffers[a.Buffer], a.DType, dims, a.Strides, a.Start(f.Buffers), a.Blocks}
	}
	args = make([]array, len(call.Args))
	for i := range args {
		args[i] = view(&call.Args[i].Access, call.Args[i].Dims)
	}
	return args, view(&call.Out, call.Def.Dims)
}

// workPerChunk is roughly how many element operations are worth handing to a worker.
const workPerChunk = 1 << 14

// forRanges shares the items from 0 to count, each of about so much work, among the workers.
func forRanges(f *run.Frame, out array, count, work int, body func(start, end int)) error {
	size := max(workPerChunk/max(work, 1), 1)
	each := f.Parallel
	if out.dtype.Bits() < 8 {
		each = f.Serial // two threads must not write the halves of one byte
	}
	return each((count+size-1)/size, func(_ *run.Worker, chunk int) { body(chunk*size, min(count, (chunk+1)*size)) })
}
