package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/autodiff"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Vmap returns a function that applies f to each slice of its argument along over, and stacks the
// results on a new first axis, which has the same name. It traces f at each call and widens
// its operations, so there is no loop, and f cannot read the values of a slice.
//
// If over is a name, a tensor that lacks it is shared by all the slices, as is whatever f captures.
// If it is a position, every tensor must have it. After a failure every result carries the error.
func Vmap[In, Out any](f func(In) Out, over Axis) func(In) Out {
	return func(in In) (out Out) {
		err := attempt("Vmap", func() {
			requireFunction(f != nil)
			start, source := ir.Now(), here("Vmap")
			leaves := usableLeaves(&in)
			along, params, args := sliceLeaves(leaves, over, source)
			var results []Tensor
			outputs := traceRepeated(params, func() []*ir.Node {
				ofSlice := whileTracing(func() { out = f(withLeaves(in, leaves)) })
				results = usableLeaves(&out)
				return ofSlice.after(nodesOf(results), source)
			})
			for i, node := range withoutToken(autodiff.Batch(start, params, args, outputs), len(results), source) {
				s := shapeOf(results[i].DType(), append([]Dim{along}, results[i].shape.dims()...))
				results[i] = newTensor(node, s).stamped(source)
			}
			out = withLeaves(out, results)
		})
		if err != nil {
			return spoilt(out, err)
		}
		return out
	}
}

// sliceLeaves replaces each leaf that has the axis by a placeholder for one slice of it. It
// returns that axis, the placeholders' nodes, and the leaves' own with the axis moved to the front.
func sliceLeaves(leaves []Tensor, over Axis, source *fault.Source) (along Dim, params, args []*ir.Node) {
	var first *Shape
	var firstAxis int
	for i, t := range leaves {
		if _, ok := t.shape.Lookup(over); !ok && over >= firstName {
			continue
		}
		axis := t.shape.axis(over)
		if first == nil {
			first, firstAxis = t.shape, axis
			along = t.shape.axes[axis]
		}
		requireNamesAgree(first, firstAxis, t.shape, axis)
		if t.node.Dims[axis] != along.size {
			sizeMismatch(first, firstAxis, t.shape, axis)
		}
		along.meet(t.shape.axes[axis])
		s := t.shape.without(axis)
		s.fix()
		leaves[i] = newTensor(ir.NewParam(t.node.DType, s.Sizes(), len(params)), s).stamped(source)
		arg := ir.Permute(t.node, append([]int{axis}, ir.OtherAxes(t.Rank(), axis)...))
		ir.Stamp(arg, source)
		params = append(params, leaves[i].node)
		args = append(args, arg)
	}
	if first == nil {
		fault.Raise(ErrShape, "no tensor of the argument has axis %v", over)
	}
	return along, params, args
}
