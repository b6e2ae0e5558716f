package portable

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// callbackOperand is an argument or a result of a Callback in one run.
type callbackOperand struct {
	bytes []byte
	entry ir.Type // of one index of the batch, with its padding
	dims  []int   // the real ones, with the batch's
}

// callback runs a routine on copies. It could otherwise change a tensor, or keep memory that is given back.
func callback(f *run.Frame, call *plan.Call) error {
	attrs := call.Def.Callback()
	var few [4]callbackOperand // each allocation shows in the time of a small call
	operands := appendOperands(few[:0], f, call)
	count := len(operands) - len(call.Results)
	if attrs.Routine.RunBatch != nil {
		return callbackInPlace(f, call, operands, count)
	}
	args, results := operands[:count], operands[count:]
	parallel := func(count int, body func(int)) error {
		return f.Parallel(count, func(_ *run.Worker, i int) { body(i) })
	}
	batch := args[0].dims[:attrs.Batch]
	strides := ir.Strides(call.Results[0].Dims[:attrs.Batch])
	for index := range ir.Product(batch) {
		f.Poll()
		entry := plan.OffsetOf(index, batch, strides)
		arrays := newArrays(operands, attrs.Batch)
		invocation := ir.Invocation{
			Context: f.Context(), Parallel: parallel, Args: arrays[:count:count], Results: arrays[count:],
		}
		for i, arg := range args {
			arg.eachRow(entry, invocation.Args[i], func(stored, own []byte) { copy(own, stored) })
		}
		if err := attrs.Routine.Run(invocation); err != nil {
			return err
		}
		for i, result := range results {
			result.eachRow(entry, invocation.Results[i], func(stored, own []byte) { copy(stored, own) })
		}
	}
	return nil
}

// callbackInPlace gives a routine each run of real entries of the batch, which is all of it if it has no padding.
func callbackInPlace(f *run.Frame, call *plan.Call, operands []callbackOperand, args int) error {
	attrs := call.Def.Callback()
	batch, padded := operands[0].dims[:attrs.Batch], call.Results[0].Dims[:attrs.Batch]
	outer := 0
	for axis := range batch {
		if batch[axis] != padded[axis] {
			outer = axis
		}
	}
	count, strides := ir.Product(batch[outer:]), ir.Strides(padded)
	if count == 0 {
		return nil
	}
	arrays := make([]ir.Array, len(operands))
	for index := range ir.Product(batch[:outer]) {
		first := plan.OffsetOf(index, batch[:outer], strides)
		for i, operand := range operands {
			size := operand.entry.Bytes()
			arrays[i] = ir.Array{Type: operand.entry, Bytes: operand.bytes[first*size:][:count*size]}
		}
		if err := attrs.Routine.RunBatch(f, count, arrays[:args], arrays[args:]); err != nil {
			return err
		}
	}
	return nil
}

// appendOperands adds the arguments and then the results to an empty list.
func appendOperands(all []callbackOperand, f *run.Frame, call *plan.Call) []callbackOperand {
	attrs, count := call.Def.Callback(), len(call.Args)
	if attrs.RealSizes != nil {
		count = len(attrs.RealSizes) - len(call.Results)
	}
	for i := range count + len(call.Results) {
		var operand *plan.Operand
		if i < count {
			operand = &call.Args[i]
		} else {
			operand = &call.Results[i-count]
		}
		all = append(all, callbackOperand{
			bytes: f.Buffers[operand.Buffer],
			entry: ir.Type{DType: operand.DType, Dims: operand.Dims[attrs.Batch:]},
			dims:  operand.Dims,
		})
		if attrs.RealSizes == nil {
			continue
		}
		all[i].dims = lists.Clone(operand.Dims)
		for axis := range operand.Dims {
			if given := attrs.RealSizes[i][axis]; given != 0 {
				all[i].dims[axis] = int(call.Args[given].Integer(f.Buffers, 0))
			}
		}
	}
	return all
}

func newArrays(operands []callbackOperand, batch int) []ir.Array {
	arrays := make([]ir.Array, len(operands))
	for i, operand := range operands {
		arrays[i].Type = ir.Type{DType: operand.entry.DType, Dims: operand.dims[batch:]}
		size := arrays[i].Type.Bytes()
		if err := memory.CheckUncounted(size); err != nil {
			panic(err)
		}
		arrays[i].Bytes = memory.BytesOf(make([]uint64, (size+7)/8))[:size] // aligned for every type
	}
	return arrays
}

// eachRow visits the same runs of elements in one entry of the batch and in the routine's array.
func (o *callbackOperand) eachRow(entry int, own ir.Array, visit func(stored, own []byte)) {
	if len(own.Bytes) == 0 {
		return
	}
	stored := o.bytes[entry*o.entry.Bytes():]
	plan.EachRow(o.entry, own.Dims, func(inPadded, inReal, bytes int) {
		visit(stored[inPadded:][:bytes], own.Bytes[inReal:][:bytes])
	})
}
