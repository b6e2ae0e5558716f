package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Combine merges an update into the old value: [Overwrite], Tensor.Add, Tensor.Maximum, or
// any elementwise function. It is traced on tensors of rank 0, and keeps their type. It may use
// numbers, and capture other tensors of rank 0, such as a learned temperature; gradients reach those too.
type Combine func(old, update Tensor) Tensor

// Overwrite is the [Combine] that gives the update.
func Overwrite(old, update Tensor) Tensor { return update }

// traced returns c for values of type dt. The result's Overwrites and Known methods say what it is.
func (c Combine) traced(dt dtype.DType) ir.Combiner {
	if c == nil {
		fault.Raise(ErrValue, "the Combine is nil")
	}
	return ir.NewCombiner(dt, func(old, update *ir.Node) *ir.Node {
		source := &fault.Source{Op: "Combine"}
		old.Source, update.Source = source, source
		var result Tensor
		own := whileTracing(func() { result = c(newTensor(old, Shape{}), newTensor(update, Shape{})) })
		if len(own) > 0 {
			fault.Raise(ErrValue, "a Combine cannot print or assert")
		}
		if result.absent() {
			fault.Raise(ErrValue, "the Combine returned the zero Tensor")
		}
		usable(result)
		if result.node.DType != dt {
			fault.Raise(ErrDType, "the Combine turns %v into %v; use Cast", dt, result.node.DType)
		}
		if result.Rank() != 0 {
			fault.Raise(ErrValue, "a Combine must be elementwise, but this one turns two numbers into %v",
				*result.shape)
		}
		return result.node
	})
}

// tracedWide returns c for the type in which dt accumulates. One that uses a tensor of type dt itself
// can only be traced in that type, and is widened afterwards.
func (c Combine) tracedWide(dt dtype.DType) (body ir.Combiner) {
	wide := dt.Accumulator()
	if wide == dt || !dt.Is(dtype.Float) {
		return c.traced(dt)
	}
	if attempt("Combine", func() { body = c.traced(wide) }) == nil {
		return body
	}
	if body = c.traced(dt); body.Rounds() {
		return body.Widened()
	}
	return c.traced(wide)
}

// Reduce combines the elements along axes, or along all of them if none is given, and drops
// those axes unless [Keep] is among them. c must be associative, but need not be commutative:
// its old value always comes earlier in row-major order than its update. F16, BF16 and F8 combine
// in F32. With Tensor.Add or Mul, integers under 32 bits give I64, as in [Tensor.Sum].
// An empty axis is an error, unless c is Tensor.Add, Mul, And, Or or Xor.
func (t Tensor) Reduce(c Combine, axes ...Axis) Tensor {
	return t.reduce("Reduce", dtype.Any, axes, func(x *ir.Node, axes []int) *ir.Node {
		return t.combined(c.tracedWide(t.node.DType), x, axes)
	})
}

// combined reduces x, which comes from t, along axes.
func (t Tensor) combined(body ir.Combiner, x *ir.Node, axes []int) *ir.Node {
	switch op, _ := body.Known(); {
	case op == ir.Add || op == ir.Mul:
		return ir.NewReduce(op, counted(x), axes...)
	case op == ir.Max || op == ir.Min:
		return t.extreme(op, x, axes)
	case op == ir.Or && x.DType == dtype.Bool:
		return ir.NewReduce(ir.Max, x, axes...)
	case op == ir.And && x.DType == dtype.Bool:
		return ir.NewReduce(ir.Min, x, axes...)
	}
	ir.FixAll(x)
	kept := ir.OtherAxes(x.Rank(), axes...)
	dims, count := ir.Pick(x.Dims, kept), ir.Product(ir.Pick(x.Dims, axes))
	if count == 0 {
		return t.emptyReduction(body, dims)
	}
	rows := ir.Permute(x, append(slices.Sorted(slices.Values(axes)), kept...))
	return ir.NewReshape(reduceInPairs(body, ir.NewReshape(rows, []int{count, ir.Product(dims)})), dims)
}

func (t Tensor) emptyReduction(body ir.Combiner, dims []int) *ir.Node {
	zeros := ir.NewConst(body.Params[0].DType, dims, dtype.Int(0))
	op, _ := body.Known()
	if op == ir.And {
		return ir.Apply(ir.Not, zeros)
	}
	if op != ir.Or && op != ir.Xor {
		fault.Raise(ErrShape, "an axis to reduce in %v is empty, and the Combine has no known identity", *t.shape)
	}
	return zeros
}

// reduceInPairs combines neighbouring rows until one is left. Odd rows wait in tail, so that the order stays.
func reduceInPairs(body ir.Combiner, x *ir.Node) *ir.Node {
	var tail *ir.Node
	for {
		count := x.Dims[0]
		if count%2 == 1 {
			last := ir.SliceAt(x, 0, count-1, 1, 1)
			if tail != nil {
				last = body.Combine(last, tail)
			}
			tail = last
		}
		if count == 1 {
			return tail
		}
		x = body.Combine(ir.SliceAt(x, 0, 0, count/2, 2), ir.SliceAt(x, 0, 1, count/2, 2))
	}
}
