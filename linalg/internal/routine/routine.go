// Package routine puts Go code for a batch of matrices in the graph, as an operation with a gradient.
package routine

import (
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/traced"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
)

// Definition is an operation whose arguments and results all begin with the same batch axes.
//
// Pull and Decompose are traced when they are needed, so they may apply any routine, their own included. Their
// tensors have no names, and under Vmap more batch axes, so they count axes from the end. They use no stored data.
type Definition struct {
	// F32 and F64 run on the CPU, by the first argument's type. They fail by fault.Raise.
	F32, F64 func(*Call)
	// Pull returns the cotangent of each argument. An absent tensor stands for zeros, in and out.
	Pull func(args, results, cotangents []tenon.Tensor) []tenon.Tensor
	// Decompose stands in for the routine on devices and in ONNX files. It fails by [Refuse].
	Decompose func(args []tenon.Tensor) []tenon.Tensor
}

// Call is one run of a routine. It must leave the arguments alone, and write all of the results.
type Call struct {
	*blas.Context
	Count         int        // of entries in the batch, at least 1
	Args, Results []ir.Array // each has the Dims of one entry, and the bytes of all
}

// Elements returns all of an argument or a result.
func Elements[T any](a ir.Array) []T { return memory.As[T](a.Bytes) }

// Entry returns the elements of one entry.
func Entry[T any](a ir.Array, index int) []T {
	size := ir.Product(a.Dims)
	return Elements[T](a)[index*size:][:size]
}

// Matrix returns one entry of an array of matrices.
func Matrix[T blas.Float](a ir.Array, index int) blas.Matrix[T] {
	return blas.RowMajor(Entry[T](a, index), a.Dims[0], a.Dims[1])
}

// Routine is a Definition that can be applied. Give it one in an init function, since Pull may refer to it.
type Routine struct{ routine *ir.Routine }

// New returns the routine for a definition.
func New(d Definition) Routine {
	r := ir.NewRoutine(nil)
	r.RunBatch = func(frame any, count int, args, results []ir.Array) error {
		call := &Call{Context: blas.Open(frame.(*run.Frame)), Count: count, Args: args, Results: results}
		defer call.Close()
		if args[0].DType == dtype.F32 {
			d.F32(call)
		} else {
			d.F64(call)
		}
		return nil
	}
	if d.Pull != nil {
		r.Pull = func(args, results, cotangents []*ir.Node) []*ir.Node {
			return traced.Formula(func(all []tenon.Tensor) []tenon.Tensor {
				rest := all[len(args):]
				return d.Pull(all[:len(args)], rest[:len(results)], rest[len(results):])
			}, slices.Concat(args, results, cotangents))
		}
	}
	if d.Decompose != nil {
		r.Decompose = func(args []*ir.Node) []*ir.Node { return traced.Formula(d.Decompose, args) }
	}
	return Routine{r}
}

// Apply records the routine under the name op. The first so many axes of args and results
// are the batch. Only they may vary in size, and the others are fixed. No entry may be empty.
func (r Routine) Apply(op string, batch int, args []tenon.Tensor, results ...tenon.Shape) []tenon.Tensor {
	return traced.Apply(op, args, results, func(nodes []*ir.Node, types []ir.SizedType) []*ir.Node {
		for _, arg := range args {
			for axis := batch; axis < arg.Rank(); axis++ {
				arg.Size(tenon.Axis(axis))
			}
		}
		return ir.NewBatchCallback(r.routine, batch, types, nodes...)
	}).([]tenon.Tensor)
}

// Refuse returns x, whose evaluation is an ErrValue if any of bad is true. It is only for Decompose.
func Refuse(x, bad tenon.Tensor, message string) tenon.Tensor {
	shapes := []tenon.Shape{tenon.NewShape(tenon.I64)}
	zero := traced.Apply("Refuse", []tenon.Tensor{bad.Any()}, shapes, func(args []*ir.Node, _ []ir.SizedType) []*ir.Node {
		return []*ir.Node{ir.NewRefusal(args[0], message)}
	}).([]tenon.Tensor)[0]
	return x.Sub(zero.Cast(x.DType()))
}
