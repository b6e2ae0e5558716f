package portable

import (
	"context"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// newCombiner returns a function that sets each old[i] to body(old[i], update[i]), for runs of any
// length. It serves one goroutine. A known operation leaves rounding and wrapping to the caller's store.
func newCombiner[T wide](body *ir.Func) func(old, update []T) {
	if body.Overwrites() {
		return func(old, update []T) { copy(old, update) }
	}
	op, known := body.Known()
	if !known {
		return interpreter[T](body)
	}
	combine := binaryFunction[T](op, body.Params[0].DType)
	return func(old, update []T) {
		for i := range old {
			old[i] = combine(old[i], update[i])
		}
	}
}

func binaryFunction[T wide](op ir.Op, dt dtype.DType) func(a, b T) T {
	if dt.Is(dtype.Complex) {
		return any(complexFunctions[op]).(func(a, b T) T) // integerFunction cannot take a width of 128
	}
	return bySort[any](dt, integerFunction(op, dt), floatFunctions[op], complexFunctions[op]).(func(a, b T) T)
}

// interpreter runs each node's own kernel on a run of its own type, so that it rounds as it would anywhere else.
func interpreter[T wide](body *ir.Func) func(old, update []T) {
	body = ir.NewFunc(body.Params, []*ir.Node{primitives(body, body.Params)})
	frame := run.NewFrame(context.Background(), nil, 1)
	dims := []int{0}
	values := make([]array, len(body.Nodes))
	for i, n := range body.Nodes {
		data := memory.BytesOf(make([]uint64, n.DType.Bytes(runLength)/8))
		values[i] = array{data: data, dtype: n.DType, dims: dims, strides: []int{1}}
		if n.Op == ir.Const {
			stored := n.Value.Stored(n.DType)
			copy(values[i].data, stored[:])
			values[i].strides[0] = 0
		}
	}
	var args []array
	return func(old, update []T) {
		for ; len(old) > 0; old, update = old[dims[0]:], update[dims[0]:] {
			dims[0] = min(len(old), runLength)
			store(&values[0], 0, 1, old[:dims[0]])
			store(&values[1], 0, 1, update[:dims[0]])
			for _, n := range body.Nodes {
				if n.Op.Class() == ir.Leaf {
					continue
				}
				args = args[:0]
				for _, arg := range n.Args() {
					args = append(args, values[arg.ID])
				}
				if err := kernelFor(n.Op)(frame, &n.Def, args, values[n.ID:n.ID+1]); err != nil {
					panic(err)
				}
			}
			result := &values[body.Outputs[0].ID]
			load(old[:dims[0]], result, 0, result.innerStride())
		}
	}
}

// primitives inlines a function of one result, with its composites written out.
func primitives(f *ir.Func, args []*ir.Node) *ir.Node {
	return f.Rebuild(args, func(n *ir.Node, args []*ir.Node) *ir.Node {
		if HasKernel(n.Op) || !n.Op.Composite() {
			return ir.New(n.Def, args...)
		}
		params := ir.ParamsLike(args...)
		return primitives(ir.NewFunc(params, []*ir.Node{ir.Decompose(ir.New(n.Def, params...))}), args)
	})[0]
}
