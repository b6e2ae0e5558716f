package portable

import (
	"math/cmplx"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

func elementwise(f *run.Frame, def *ir.Def, args []array, out array) error {
	all := []*array{&out}
	for i := range args {
		all = append(all, &args[i])
	}
	coalesce(all...)
	if def.Op == ir.Reshape {
		keepBits(&args[0], &out)
	}
	// The last argument has the operation's sort even in a Select.
	mapper := bySort(args[len(args)-1].dtype, mapIntegers, mapFloats, mapComplexes)
	return mapper(f, def, args, &out)
}

func mapIntegers(f *run.Frame, def *ir.Def, args []array, out *array) error {
	from, to := args[0].dtype, def.DType
	switch {
	case def.Op.Compares() && from == dtype.U64:
		less := comparison[uint64](def.Op)
		return mapValues(f, args, out, func(a, b int64) int64 { return less(uint64(a), uint64(b)) })
	case def.Op.Compares():
		return mapValues(f, args, out, comparison[int64](def.Op))
	case def.Op != ir.Cast:
		return mapAlike(f, def.Op, args, out, integerFunction(def.Op, to))
	case to == dtype.Bool:
		return mapValues(f, args, out, func(a, _ int64) int64 { return truth(a != 0) })
	case to.Is(dtype.Float):
		return mapValues(f, args, out, func(a, _ int64) float64 { return to.FromInteger(a, from) })
	case to.Is(dtype.Complex):
		return mapValues(f, args, out, func(a, _ int64) complex128 {
			return complex(to.Part().FromInteger(a, from), 0)
		})
	}
	return mapValues(f, args, out, first[int64])
}

func mapFloats(f *run.Frame, def *ir.Def, args []array, out *array) error {
	switch to := def.DType; {
	case def.Op.Compares():
		return mapValues(f, args, out, comparison[float64](def.Op))
	case def.Op == ir.Complex:
		return mapValues(f, args, out, func(a, b float64) complex128 { return complex(a, b) })
	case def.Op != ir.Cast:
		return mapAlike(f, def.Op, args, out, floatFunctions[def.Op])
	case to == dtype.Bool:
		return mapValues(f, args, out, func(a, _ float64) int64 { return truth(a != 0) })
	case to.Is(dtype.Integer):
		return mapValues(f, args, out, func(a, _ float64) int64 { return to.Saturate(a) })
	case to.Is(dtype.Complex):
		return mapValues(f, args, out, func(a, _ float64) complex128 { return complex(a, 0) })
	}
	return mapValues(f, args, out, first[float64])
}

func mapComplexes(f *run.Frame, def *ir.Def, args []array, out *array) error {
	switch to := def.DType; {
	case def.Op.Compares():
		return mapValues(f, args, out, func(a, b complex128) int64 { return truth((a == b) == (def.Op == ir.Equal)) })
	case def.Op == ir.Imag:
		return mapValues(f, args, out, func(a, _ complex128) float64 { return imag(a) })
	case def.Op == ir.Abs:
		return mapValues(f, args, out, func(a, _ complex128) float64 { return cmplx.Abs(a) })
	case def.Op == ir.Mul && to == dtype.C64:
		return mapValues(f, args, out, singleProduct)
	case def.Op != ir.Cast:
		return mapAlike(f, def.Op, args, out, complexFunctions[def.Op])
	case to == dtype.Bool:
		return mapValues(f, args, out, func(a, _ complex128) int64 { return truth(a != 0) })
	case to.Is(dtype.Integer):
		return mapValues(f, args, out, func(a, _ complex128) int64 { return to.Saturate(real(a)) })
	case to.Is(dtype.Float):
		return mapValues(f, args, out, func(a, _ complex128) float64 { return real(a) })
	}
	return mapValues(f, args, out, first[complex128])
}

func first[T any](a, _ T) T { return a }

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func comparison[T int64 | uint64 | float64](op ir.Op) func(a, b T) int64 {
	switch op {
	case ir.Equal:
		return func(a, b T) int64 { return truth(a == b) }
	case ir.NotEqual:
		return func(a, b T) int64 { return truth(a != b) }
	case ir.Less:
		return func(a, b T) int64 { return truth(a < b) }
	}
	return func(a, b T) int64 { return truth(a <= b) }
}

// mapAlike runs an operation whose result is of its arguments' sort.
func mapAlike[T wide](f *run.Frame, op ir.Op, args []array, out *array, fn func(a, b T) T) error {
	switch op {
	case ir.Reshape:
		return mapValues(f, args, out, first[T])
	case ir.Select:
		return selectValues[T](f, args, out)
	}
	return mapValues(f, args, out, fn)
}

// mapValues applies fn to one argument or two. With one, fn's second parameter is 0.
//
//go:noinline
func mapValues[In, Out wide](f *run.Frame, args []array, out *array, fn func(a, b In) Out) error {
	return forRanges(f, *out, ir.Product(out.dims), 1, func(start, end int) {
		var values [2][runLength]In
		var results [runLength]Out
		out.runs(start, end, func(number, count int) {
			for i := range args {
				load(values[i][:count], &args[i], args[i].offset(number), args[i].innerStride())
			}
			for i := range count {
				results[i] = fn(values[0][i], values[1][i])
			}
			store(out, out.offset(number), out.innerStride(), results[:count])
		})
	})
}

func selectValues[T wide](f *run.Frame, args []array, out *array) error {
	return forRanges(f, *out, ir.Product(out.dims), 1, func(start, end int) {
		var cond [runLength]int64
		var ifTrue, result [runLength]T
		out.runs(start, end, func(number, count int) {
			load(cond[:count], &args[0], args[0].offset(number), args[0].innerStride())
			load(ifTrue[:count], &args[1], args[1].offset(number), args[1].innerStride())
			load(result[:count], &args[2], args[2].offset(number), args[2].innerStride())
			for i := range count {
				if cond[i] != 0 {
					result[i] = ifTrue[i]
				}
			}
			store(out, out.offset(number), out.innerStride(), result[:count])
		})
	})
}
