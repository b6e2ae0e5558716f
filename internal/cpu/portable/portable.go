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

// kernel computes def from args into one array for each of its results.
type kernel func(f *run.Frame, def *ir.Def, args, results []array) error

// oneResult is the kernel of an operation that is not a tuple.
//
//go:noinline
func oneResult(compute func(f *run.Frame, def *ir.Def, args []array, out array) error) kernel {
	return func(f *run.Frame, def *ir.Def, args, results []array) error { return compute(f, def, args, results[0]) }
}

var kernels [ir.OpCount]kernel

// A scatter's kernel looks others up, so the table cannot be its own initial value.
func init() {
	kernels = [ir.OpCount]kernel{
		ir.Iota:            oneResult(iotaKernel),
		ir.Reshape:         oneResult(elementwise),
		ir.BitCast:         oneResult(bitCast),
		ir.Repack:          oneResult(bitCast),
		ir.Threefry:        oneResult(threefry),
		ir.Gather:          oneResult(gather),
		ir.Scatter:         oneResult(scatter),
		ir.CheckIndex:      oneResult(checkIndex),
		ir.Reduce:          oneResult(reduce),
		ir.Cumulative:      oneResult(cumulative),
		ir.Sort:            oneResult(sortKernel),
		ir.ArgSort:         oneResult(sortKernel),
		ir.Quantize:        oneResult(quantize),
		ir.Dequantize:      oneResult(dequantize),
		ir.Dot:             oneResult(dot),
		ir.FFT:             oneResult(fourier),
		ir.Cholesky:        oneResult(cholesky),
		ir.TriangularSolve: oneResult(triangularSolve),
		ir.Conv:            oneResult(conv),
		ir.Attention:       oneResult(attention),
	}
}

//go:noinline
func kernelFor(op ir.Op) kernel {
	if kernels[op] == nil && op.Class() == ir.Elementwise && !op.Composite() {
		return oneResult(elementwise)
	}
	return kernels[op]
}

// HasKernel reports whether a Call of op can run here.
func HasKernel(op ir.Op) bool { return kernelFor(op) != nil || op == ir.Callback }

// Prepare returns the step that runs call.
func Prepare(call *plan.Call) (run.Step, error) {
	if call.Def.Op == ir.Callback {
		return func(f *run.Frame) error { return callback(f, call) }, nil
	}
	if call.Spare != 0 {
		return func(f *run.Frame) error { return checkOrLend(f, call) }, nil
	}
	compute := kernelFor(call.Def.Op)
	if compute == nil {
		return nil, fault.New(fault.ErrBackend, "no kernel for %v", call.Def.Op)
	}
	return func(f *run.Frame) error {
		args, results := arraysOf(f, call)
		return compute(f, &call.Def, args, results)
	}, nil
}

func arraysOf(f *run.Frame, call *plan.Call) (args, results []array) {
	all := make([]array, 0, len(call.Args)+max(len(call.Results), 1))
	add := func(o *plan.Operand) {
		all = append(all, arrayOf(f.Buffers, o))
	}
	for i := range call.Args {
		add(&call.Args[i])
	}
	for i := range call.Results {
		add(&call.Results[i])
	}
	if !call.Def.IsTuple() {
		add(&plan.Operand{Access: call.Out, Dims: call.Def.Dims})
	}
	count := len(call.Args)
	return all[:count:count], all[count:]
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
