package tenon

import (
	"errors"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/cpu/nonzero"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// hits is where a mask is true, as positions in its row-major order.
type hits struct {
	positions *ir.Node // a vector; any padding is 0
	count     *ir.Node // of rank 0, if there may be padding
}

func findHits(op string, mask *ir.Node) hits {
	return hits{positions: flattened(findCoordinates(op, flattened(mask)))}
}

// findCoordinates evaluates mask, on behalf of an operation that has a padded form, and returns a row for each hit.
func findCoordinates(op string, mask *ir.Node) (found *ir.Node) {
	readMask(op, mask, func(data []byte) {
		rows, count, err := nonzero.Coordinates(data, mask.Dims)
		if err != nil {
			panic(err)
		}
		found = ir.NewData(dtype.I64, []int{count, mask.Rank()}, rows)
	})
	return found
}

// selectStored returns the elements of x where mask is true, or nil unless x has its values at hand.
// A gather would need a plan for each count, and making one takes longer than most selections.
func selectStored(op string, x, mask *ir.Node) (selected *ir.Node) {
	if x.Traced() || x.Watched() || x.DType.Bits() < 8 || mask.Place().Remote() {
		return nil
	}
	values, _, _ := x.Cell().Acquire()
	if values == nil {
		return nil
	}
	defer values.Release()
	if values.Remote != nil || values.InFile() {
		return nil
	}
	readMask(op, mask, func(data []byte) {
		elements, count, err := nonzero.Select(data, values.Bytes, x.DType.Size())
		if err != nil {
			panic(err)
		}
		selected = ir.NewData(x.DType, []int{count}, elements)
		selected.Put(x.Place(), x.Split())
	})
	return selected
}

func readMask(op string, mask *ir.Node, use func(data []byte)) {
	err := newTensor(mask, unnamedShape(Bool, mask.Dims)).stamped(here(op)).read(op, Bool, use)
	if errors.Is(err, ErrTraced) {
		fault.Raise(ErrTraced, "the result's size depends on values that a traced function does not have; "+
			"use %sPadded, whose size is fixed", op)
	}
	if err != nil {
		panic(err)
	}
}

func flattened(x *ir.Node) *ir.Node { return ir.NewReshape(x, []int{x.Count()}) }

// ranks returns, for each element of a Bool vector, how many are true up to it and with it, less one.
func ranks(mask *ir.Node) *ir.Node {
	return ir.Apply(ir.Sub, ir.NewCumulative(ir.Add, ir.NewCast(mask, dtype.I64), 0, false), ir.IndexLike(mask, 1))
}

// binned combines I64 values into a vector of size zeros, leaving out those whose bin is size or more.
func binned(size int, bins, values *ir.Node, combine *ir.Func) *ir.Node {
	bins = ir.Apply(ir.Min, bins, ir.IndexLike(bins, size))
	zeros := ir.NewConst(dtype.I64, []int{size + 1}, dtype.Int(0))
	return ir.SliceAt(ir.NewScatter(combine, zeros, values, []int{-1}, []int{0}, bins), 0, 0, size, 1)
}

// paddedHits finds the first size hits without evaluating anything.
func paddedHits(mask *ir.Node, size int) hits {
	unnamedShape(I64, []int{size})
	mask = flattened(mask)
	bins := ir.NewSelect(mask, ranks(mask), ir.IndexLike(mask, size))
	return hits{
		positions: binned(size, bins, ir.Numbering(mask.Dims), ir.Overwriting(dtype.I64)),
		count:     ir.NewReduce(ir.Add, ir.NewCast(mask, dtype.I64), 0),
	}
}

// pick takes the hits along an axis of t, with zeros for padding.
func (h hits) pick(t Tensor, axis int) Tensor {
	s := t.whole()
	s.shape, s.walks[axis] = t.shape.resized(axis, symbolic.Of(h.positions.Count())), -1
	if t.node.Dims[axis] == 0 {
		return full(s.shape, 0)
	}
	s.index(axis, h.positions, []int{axis})
	picked := s.read(t.node)
	if h.count != nil {
		isHit := ir.Apply(ir.Less, ir.Numbering(h.positions.Dims), ir.NewBroadcast(h.count, h.positions.Dims, nil))
		picked = ir.NewSelect(ir.NewBroadcast(isHit, picked.Dims, []int{axis}), picked, ir.Like(picked, 0))
	}
	return newTensor(picked, s.shape)
}

// coordinatesIn turns the hits into rows of coordinates.
func (h hits) coordinatesIn(dims []int) Tensor {
	s := unnamedShape(I64, []int{h.positions.Count(), len(dims)})
	if len(dims) == 0 || slices.Contains(dims, 0) {
		return full(s, 0)
	}
	rest, columns := ir.NewReshape(h.positions, []int{h.positions.Count(), 1}), make([]*ir.Node, len(dims))
	for axis := len(dims) - 1; axis > 0; axis-- {
		size := ir.IndexLike(rest, dims[axis])
		outer := ir.Apply(ir.Div, rest, size)
		columns[axis], rest = ir.Apply(ir.Sub, rest, ir.Apply(ir.Mul, outer, size)), outer
	}
	columns[0] = rest
	return newTensor(ir.NewConcat(1, columns...), s)
}

// recordPadded is record for an operation that gives some hits' values, and their number.
func recordPadded(op string, build func() (Tensor, hits), operands ...Tensor) (values, count Tensor) {
	results := recordAll(op, 2, func() []Tensor {
		values, found := build()
		return []Tensor{values, newTensor(found.count, Shape{})}
	}, operands...)
	return results[0], results[1]
}

// Nonzero returns the coordinates of the elements that are not zero, in row-major order, as I64
// with sizes {count, rank}. It evaluates t to learn the count, which inside [Compile] is an
// [ErrTraced]: use [Tensor.NonzeroPadded] there.
func (t Tensor) Nonzero() Tensor {
	return record("Nonzero", func() Tensor {
		found := findCoordinates("Nonzero", ir.NewCast(t.node, dtype.Bool))
		return newTensor(found, unnamedShape(I64, found.Dims))
	}, t)
}

// NonzeroPadded is [Tensor.Nonzero] cut or padded with zeros to size rows, and evaluates
// nothing. It also returns the number of rows before that, as an I64 of rank 0.
func (t Tensor) NonzeroPadded(size int) (coords, count Tensor) {
	return recordPadded("NonzeroPadded", func() (Tensor, hits) {
		found := paddedHits(ir.NewCast(t.node, dtype.Bool), size)
		return found.coordinatesIn(t.node.Dims), found
	}, t)
}

// underMask returns t and a Bool mask, broadcast together.
func (t Tensor) underMask(mask Tensor) (_, _ *ir.Node) {
	requireMask(mask)
	_, nodes := broadcast(t, mask)
	return nodes[0], nodes[1]
}

func asVector(x *ir.Node) Tensor {
	return newTensor(flattened(x), unnamedShape(DType(x.DType), []int{x.Count()}))
}

func requireMask(mask Tensor) {
	if mask.DType() != Bool {
		fault.Raise(ErrDType, "the mask must be Bool, not %v; use Cast", *mask.shape)
	}
}

// MaskedSelect returns the elements where a Bool mask is true, in row-major order, as a vector
// without a name. The two broadcast together. It evaluates mask to learn the size, which inside
// [Compile] is an [ErrTraced]: use [Tensor.MaskedSelectPadded] there.
func (t Tensor) MaskedSelect(mask Tensor) Tensor {
	return record("MaskedSelect", func() Tensor {
		values, mask := t.underMask(mask)
		if selected := selectStored("MaskedSelect", values, mask); selected != nil {
			return asVector(selected)
		}
		return findHits("MaskedSelect", mask).pick(asVector(values), 0)
	}, t, mask)
}

// MaskedSelectPadded is [Tensor.MaskedSelect] cut or padded with zeros to size elements, and
// evaluates nothing. It also returns the number of elements before that, as an I64 of rank 0.
func (t Tensor) MaskedSelectPadded(mask Tensor, size int) (values, count Tensor) {
	return recordPadded("MaskedSelectPadded", func() (Tensor, hits) {
		values, mask := t.underMask(mask)
		found := paddedHits(mask, size)
		return found.pick(asVector(values), 0), found
	}, t, mask)
}

// compressedAxis resolves a, and checks that mask suits it.
func (t Tensor) compressedAxis(a Axis, mask Tensor) int {
	axis := t.shape.axis(a)
	requireMask(mask)
	if mask.Rank() != 1 || mask.node.Dims[0] > t.node.Dims[axis] {
		fault.Raise(ErrShape, "the mask %v must be a vector no longer than %v", *mask.shape, indexedAxis{t.shape, axis})
	}
	requireNamesAgree(t.shape, axis, mask.shape, 0)
	return axis
}

// Compress keeps the positions along an axis where a Bool vector is true. Those past the end of
// a shorter mask are dropped. It evaluates mask to learn the size, which inside [Compile] is an
// [ErrTraced] unless the mask is a constant: use [Tensor.CompressPadded] there.
func (t Tensor) Compress(a Axis, mask Tensor) Tensor {
	return record("Compress", func() Tensor {
		axis := t.compressedAxis(a, mask)
		return findHits("Compress", mask.node).pick(t, axis)
	}, t, mask)
}

// CompressPadded is [Tensor.Compress] cut or padded with zeros to size positions, and evaluates
// nothing. It also returns the number of positions before that, as an I64 of rank 0.
func (t Tensor) CompressPadded(a Axis, mask Tensor, size int) (values, count Tensor) {
	return recordPadded("CompressPadded", func() (Tensor, hits) {
		axis := t.compressedAxis(a, mask)
		found := paddedHits(mask.node, size)
		return found.pick(t, axis), found
	}, t, mask)
}
