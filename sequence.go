package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// perEntry resolves a sequence axis and a batch axis, and returns values, which has rank 0 or one
// integer for each batch entry, with rank 1.
func (t Tensor) perEntry(sequence, batch Axis, values Tensor) (along, across int, entries Tensor) {
	axes := t.shape.positions(nil, []Axis{sequence, batch})
	requireIndices(values)
	s := shapeOf(values.DType(), []Dim{t.shape.axes[axes[1]]})
	return axes[0], axes[1], newTensor(values.spread(&s), s)
}

// ReverseSequence reverses the first lengths[i] elements along sequence of each entry i along
// batch, and leaves the rest. A length below 0 or above the axis's size is an [ErrIndex] at evaluation.
func (t Tensor) ReverseSequence(sequence, batch Axis, lengths Tensor) Tensor {
	return recordSymbolic("ReverseSequence", func() Tensor {
		along, across, lengths := t.perEntry(sequence, batch, lengths)
		dims := []int{t.node.Dims[across], t.node.Dims[along]}
		counts := ir.NewCheckCount(lengths.node, t.shape.sizeAt(along))
		ends := ir.Restore(t.blamed("ReverseSequence", along, counts), dims, 1)
		positions := ir.NewIota(dtype.I64, dims, 1)
		mirrored := ir.Apply(ir.Sub, ir.Apply(ir.Sub, ends, ir.IndexLike(ends, 1)), positions)
		s := t.whole()
		s.walks[along] = -1
		s.index(along, ir.NewSelect(ir.Apply(ir.Less, positions, ends), mirrored, positions), []int{across, along})
		return t.gathered(s)
	}, t, lengths)
}

// SequenceOptions are the options of [Tensor.ScatterSequence].
type SequenceOptions struct {
	// Circular takes every position modulo the axis's size, as in a ring buffer.
	Circular bool
}

// ScatterSequence is [Tensor.DynamicUpdate] along sequence with a start for each entry along
// batch, as a key-value cache needs. The update broadcasts to t's other axes. Unless it is
// Circular, a negative start wraps once and an update that does not fit is an [ErrIndex] at evaluation.
func (t Tensor) ScatterSequence(sequence, batch Axis, starts, update Tensor, o SequenceOptions) Tensor {
	return recordSymbolic("ScatterSequence", func() Tensor {
		along, across, starts := t.perEntry(sequence, batch, starts)
		byName(t.shape, update.shape)
		s := t.whole()
		length := s.sizesAlong([]int{along}, update)[0]
		t.requireFit(along, length)
		s.shape.setSize(along, length)
		if !o.Circular {
			s.index(along, t.checkedIndices("ScatterSequence", along, starts, length), []int{across})
			return t.scattered(s, update, Overwrite)
		}
		size := t.shape.sizeAt(along).Int()
		if size == 0 {
			fault.Raise(ErrShape, "a ring cannot be empty, as %v is", indexedAxis{t.shape, along})
		}
		first := starts.node
		if first.DType != dtype.U64 {
			first = ir.NewCast(first, dtype.I64)
		}
		dims := []int{t.node.Dims[across], length.Value}
		first = ir.Restore(ir.NewCast(modulo(first, size), dtype.I64), dims, 1)
		s.walks[along] = -1
		s.index(along, modulo(ir.Apply(ir.Add, first, ir.NewIota(dtype.I64, dims, 1)), size), []int{across, along})
		return t.scattered(s, update, Overwrite)
	}, t, starts, update)
}

func modulo(x *ir.Node, size int) *ir.Node {
	return ir.Apply(ir.Mod, x, ir.NewConst(x.DType, x.Dims, dtype.Int(int64(size))))
}
