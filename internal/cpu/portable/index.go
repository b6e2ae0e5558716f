package portable

import (
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

func iotaKernel(f *run.Frame, _ *ir.Def, _ []array, out array) error {
	return forRanges(f, out, out.dims[0], 1, func(start, end int) {
		var values [runLength]int64
		out.runs(start, end, func(number, count int) {
			for i := range count {
				values[i] = int64(number + i)
			}
			store(&out, out.offset(number), out.innerStride(), values[:count])
		})
	})
}

func checkIndex(f *run.Frame, def *ir.Def, args []array, out array) error {
	indices, valid := &args[0], def.IndexRange()
	size, starts := int64(valid.Size), int64(valid.Starts)
	if wrap := wrappers[indices.dtype]; wrap != nil && indices.contiguous() && out.contiguous() {
		if valid, err := wrap(f, *indices, out, size, starts); valid || err != nil {
			return err
		}
	}
	return checkInOrder(f, indices, out, size, starts)
}

// checkOrLend spares the copy of indices that are all in range as they are.
func checkOrLend(f *run.Frame, call *plan.Call) error {
	own, result := &f.Buffers[call.Spare], &f.Buffers[call.Out.Buffer]
	if len(*own) == 0 {
		*own = *result
	}
	*result = *own
	args, results := arraysOf(f, call)
	if args[0].contiguous() && results[0].contiguous() {
		indices, last := memory.As[int64](args[0].data)[:call.Def.Count()], int64(call.Def.IndexRange().Starts-1)
		var outside atomic.Bool
		err := forRanges(f, results[0], len(indices), 1, func(start, end int) {
			if !outside.Load() && !allUpTo(indices[start:end], last) {
				outside.Store(true)
			}
		})
		if !outside.Load() {
			*result = args[0].data
			return err
		}
	}
	return checkIndex(f, &call.Def, args, results[0])
}

// allUpTo reports whether every value lies from 0 to last. It collects sign bits, which needs no branch.
func allUpTo(values []int64, last int64) bool {
	var signs int64
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d := values[0], values[1], values[2], values[3]
		signs |= (a | b | (c | d)) | ((last - a) | (last - b) | ((last - c) | (last - d)))
	}
	for _, v := range values {
		signs |= v | (last - v)
	}
	return signs >= 0
}

var wrappers = map[dtype.DType]func(f *run.Frame, indices, out array, size, starts int64) (bool, error){
	dtype.I32: wrapContiguous[int32], dtype.I64: wrapContiguous[int64],
}

// wrapContiguous is checkIndex for the usual indices, but tells only whether all are valid.
func wrapContiguous[T int32 | int64](f *run.Frame, indices, out array, size, starts int64) (bool, error) {
	count := ir.Product(out.dims)
	from, to := memory.As[T](indices.data)[indices.start:][:count], memory.As[int64](out.data)[out.start:][:count]
	if count <= workPerChunk {
		return wrapRun(to, from, size, starts), nil
	}
	var invalid atomic.Bool
	err := forRanges(f, out, count, 1, func(start, end int) {
		if !wrapRun(to[start:end], from[start:end], size, starts) {
			invalid.Store(true)
		}
	})
	return !invalid.Load(), err
}

// contiguous reports whether the elements follow each other in row-major order.
func (a *array) contiguous() bool {
	for axis, stride := len(a.dims)-1, 1; axis >= 0; axis-- {
		if a.dims[axis] > 1 && a.strides[axis] != stride {
			return false
		}
		stride *= a.dims[axis]
	}
	return true
}

func wrapRun[T int32 | int64](to []int64, from []T, size, starts int64) (valid bool) {
	to = to[:len(from)]
	for i, index := range from {
		wrapped := int64(index) + size&(int64(index)>>63)
		to[i] = wrapped
		if uint64(wrapped) >= uint64(max(starts, 0)) {
			return false
		}
	}
	return true
}

// checkInOrder always reports the first bad index.
func checkInOrder(f *run.Frame, indices *array, out array, size, starts int64) error {
	coalesce(indices, &out)
	total := ir.Product(out.dims)
	return f.Serial((total+workPerChunk-1)/workPerChunk, func(_ *run.Worker, chunk int) {
		var values [runLength]int64
		out.runs(chunk*workPerChunk, min(total, (chunk+1)*workPerChunk), func(number, count int) {
			loadIntegers(values[:count], indices, indices.offset(number), indices.innerStride())
			for i, index := range values[:count] {
				if index < 0 && indices.dtype == dtype.U64 {
					fault.Raise(fault.ErrIndex, "index %d is out of range", uint64(index))
				}
				if index < 0 {
					values[i] += size
				}
				if values[i] >= 0 && values[i] < starts {
					continue
				}
				if length := size - starts + 1; length > 1 {
					fault.Raise(fault.ErrIndex, "%d elements from index %d are out of range", length, index)
				}
				fault.Raise(fault.ErrIndex, "index %d is out of range", index)
			}
			storeIntegers(&out, out.offset(number), out.innerStride(), values[:count])
		})
	})
}

func gather(f *run.Frame, def *ir.Def, args []array, out array) error {
	return bySort(def.DType, gatherAs[int64], gatherAs[float64], gatherAs[complex128])(f, def, args, out)
}

//go:noinline
func gatherAs[T wide](f *run.Frame, def *ir.Def, args []array, out array) error {
	walks, indexed := def.GatherAxes()
	source, indices := args[0], args[1:]
	scales := ir.Pick(source.strides, indexed)
	source = source.walked(walks, def.Dims)
	all := []*array{&out, &source}
	for i := range indices {
		all = append(all, &indices[i])
	}
	coalesce(all...)
	return forRanges(f, out, def.Count(), 4, func(start, end int) {
		var index [runLength]int64
		var values [runLength]T
		out.runs(start, end, func(number, count int) {
			var jumps [runLength]int
			for j := range indices {
				loadIntegers(index[:count], &indices[j], indices[j].offset(number), indices[j].innerStride())
				for i := range count {
					jumps[i] += int(index[i]) * scales[j]
				}
			}
			at := source.offset(number)
			for i := range count {
				load(values[i:i+1], &source, at+i*source.innerStride()+jumps[i], 0)
			}
			store(&out, out.offset(number), out.innerStride(), values[:count])
		})
	})
}
