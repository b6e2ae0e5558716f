package tenon

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// positionsAlong returns an iota of the narrowest type that holds the axis's size.
func positionsAlong(dims []int, axis int) *ir.Node {
	if dims[axis] < math.MaxInt32 {
		return ir.NewIota(dtype.I32, dims, axis)
	}
	return ir.NewIota(dtype.I64, dims, axis)
}

// Iota returns a tensor in which each element is its own position along an axis.
func Iota(s Shape, along Axis) Tensor {
	return recordSymbolic("Iota", func() Tensor {
		s.usable()
		return newTensor(ir.NewCast(positionsAlong(s.sizes(), s.axis(along)), dtype.DType(s.dtype)), s)
	})
}

// Eye returns the n by n identity matrix.
func Eye(dt DType, n int) Tensor {
	return record("Eye", func() Tensor {
		s := unnamedShape(dt, []int{n, n})
		diagonal := ir.Apply(ir.Equal, positionsAlong(s.Sizes(), 0), positionsAlong(s.Sizes(), 1))
		return newTensor(ir.NewCast(diagonal, dt.checked()), s)
	})
}

// progression returns start + step*i for n values of i, computed in type dt.
func progression(dt dtype.DType, start, step float64, n int) *ir.Node {
	dims := []int{n}
	steps := ir.Apply(ir.Mul, ir.NewCast(positionsAlong(dims, 0), dt), scalarNode(dt, dims, step))
	return ir.Apply(ir.Add, steps, scalarNode(dt, dims, start))
}

// Arange returns start, start+step, ... up to but not including end.
// An integer type must hold every value exactly.
func Arange(dt DType, start, end, step float64) Tensor {
	return record("Arange", func() Tensor {
		element := dt.checked()
		length := math.Ceil((end - start) / step)
		if step == 0 || !(math.Abs(length) < 1<<53) || math.IsInf(step, 0) {
			fault.Raise(ErrValue, "cannot count from %v to %v in steps of %v", start, end, step)
		}
		s := unnamedShape(dt, []int{int(min(max(length, 0), math.MaxInt>>1))})
		compute := dtype.F64
		if element.Is(dtype.Bitwise) && length > 0 {
			compute = dtype.I64
			scalarNode(element, nil, start)
			scalarNode(element, nil, start+step*(length-1))
		}
		return newTensor(ir.NewCast(progression(compute, start, step, s.Count()), element), s)
	})
}

// Linspace returns n evenly spaced values that include both first and last.
// An integer type rounds them down.
func Linspace(dt DType, first, last float64, n int) Tensor {
	return record("Linspace", func() Tensor {
		s := unnamedShape(dt, []int{n})
		values := progression(dtype.F64, first, (last-first)/float64(max(n-1, 1)), n)
		if n > 1 {
			atEnd := ir.ApplyConst(ir.Equal, positionsAlong(values.Dims, 0), float64(n-1))
			values = ir.NewSelect(atEnd, scalarNode(dtype.F64, values.Dims, last), values)
		}
		if dt.checked().Is(dtype.Integer) {
			values = ir.Apply(ir.Floor, values)
		}
		return newTensor(ir.NewCast(values, dt.checked()), s)
	})
}
