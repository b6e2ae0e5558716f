package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// derive is the frame of a Shape method: the result carries s's error or build's.
func (s *Shape) derive(op string, build func() Shape) (result Shape) {
	if err := attempt(op, func() { s.usable(); result = build() }); err != nil {
		return Shape{err: err}
	}
	return result
}

// Named gives every axis a name, or [Unnamed].
func (s Shape) Named(names ...Axis) Shape {
	return s.derive("Named", func() Shape { return s.named(names) })
}

func (s Shape) named(names []Axis) Shape {
	if len(names) < s.Rank() {
		fault.Raise(ErrShape, "%d names for the %d axes of %v", len(names), s.rank, s)
	}
	return s.namedLast(names)
}

// NamedLast names the last axes and leaves the others as they are.
func (s Shape) NamedLast(names ...Axis) Shape {
	return s.derive("NamedLast", func() Shape { return s.namedLast(names) })
}

func (s Shape) namedLast(names []Axis) Shape {
	if len(names) > s.Rank() {
		fault.Raise(ErrShape, "%d names for the %d axes of %v", len(names), s.rank, s)
	}
	for i, name := range names {
		s.axes[s.Rank()-len(names)+i].name = name
	}
	return s.validated()
}

// Rename gives one axis another name, or [Unnamed].
func (s Shape) Rename(from, to Axis) Shape {
	return s.derive("Rename", func() Shape { return s.renamed(from, to) })
}

func (s Shape) renamed(from, to Axis) Shape {
	s.axes[s.axis(from)].name = to
	return s.validated()
}

// WithDType changes the element type.
func (s Shape) WithDType(dt DType) Shape {
	return s.derive("WithDType", func() Shape { return shapeOf(dt, s.dims()) })
}

// Sharded marks exactly the given axes as split across devices, over the first axis of the mesh that
// a tensor is put on: see [Tensor.Shard]. A mark travels with its axis.
func (s Shape) Sharded(axes ...Axis) Shape {
	return s.derive("Sharded", func() Shape { return s.marked(axes) })
}

func (s Shape) marked(axes []Axis) Shape {
	var storage [MaxRank]int
	positions := s.positions(storage[:0], axes)
	for i := range s.Rank() {
		s.axes[i].shardedOver = 0
		if slices.Contains(positions, i) {
			s.axes[i].shardedOver = 1
		}
	}
	return s
}

// Resize changes the size of one axis.
func (s Shape) Resize(a Axis, size int) Shape {
	return s.derive("Resize", func() Shape { return s.resized(s.axis(a), symbolic.Of(size)) })
}

func (s Shape) resized(position int, size symbolic.Size) Shape {
	s.setSize(position, size)
	return s.validated()
}

// Insert adds axes at a position that counts in the result (-1 appends), or before a name.
func (s Shape) Insert(at Axis, dims ...Dim) Shape {
	return s.derive("Insert", func() Shape { return s.spliced(s.gap(at), 0, dims...) })
}

// spliced replaces count axes from a position.
func (s *Shape) spliced(position, count int, dims ...Dim) Shape {
	result := Shape{dtype: s.dtype}
	result.push(s.dims()[:position]...)
	result.push(dims...)
	result.push(s.dims()[position+count:]...)
	return result.validated()
}

// Remove drops axes.
func (s Shape) Remove(axes ...Axis) Shape {
	return s.derive("Remove", func() Shape {
		var storage [MaxRank]int
		return s.without(s.positions(storage[:0], axes)...)
	})
}

func (s *Shape) without(positions ...int) Shape {
	result := Shape{dtype: s.dtype}
	for i, d := range s.dims() {
		if !slices.Contains(positions, i) {
			result.push(d)
		}
	}
	return result
}

// Permute puts the axes in the order given. With none given it reverses them.
func (s Shape) Permute(axes ...Axis) Shape {
	return s.derive("Permute", func() Shape {
		var storage [MaxRank]int
		return s.permuted(s.permutation(storage[:0], axes))
	})
}

func (s *Shape) permutation(into []int, axes []Axis) []int {
	if len(axes) == 0 {
		for i := range s.Rank() {
			into = append(into, s.Rank()-1-i)
		}
		return into
	}
	if len(axes) != s.Rank() {
		fault.Raise(ErrShape, "%d axes given for the %d of %v", len(axes), s.rank, *s)
	}
	return s.positions(into, axes)
}

func (s *Shape) permuted(order []int) Shape {
	result := Shape{dtype: s.dtype}
	for _, position := range order {
		result.push(s.axes[position])
	}
	return result
}

// MoveLast moves axes to the end, in the order given.
func (s Shape) MoveLast(axes ...Axis) Shape {
	return s.derive("MoveLast", func() Shape {
		var moved, order [MaxRank]int
		return s.permuted(s.gathering(order[:0], s.positions(moved[:0], axes), s.Rank()-1))
	})
}

// gathering returns the order that brings the moved axes together, after the others up to position last.
func (s *Shape) gathering(into, moved []int, last int) []int {
	for i := range s.Rank() {
		if !slices.Contains(moved, i) {
			into = append(into, i)
		}
		if i == last {
			into = append(into, moved...)
		}
	}
	return into
}

// Reshape gives the same number of elements other sizes, one of which may be [Auto]. The result has no names.
func (s Shape) Reshape(sizes ...int) Shape {
	return s.derive("Reshape", func() Shape { return s.reshaped(sizes) })
}

func (s *Shape) reshaped(sizes []int) Shape {
	result := Shape{dtype: s.dtype}
	for _, size := range sizes {
		result.push(Unnamed.Of(size))
	}
	if !fitSizes(result.dims(), s.symbolicCount()) {
		fault.Raise(ErrShape, "cannot arrange the %d elements of %v as %v", s.Count(), *s, lists.Clone(sizes))
	}
	return result.validated()
}

// fitSizes works out an Auto among dims, and reports whether they then hold count elements.
func fitSizes(dims []Dim, count symbolic.Size) bool {
	var storage [MaxRank]int
	known, product, auto := storage[:0], symbolic.Of(1), -1
	for i, d := range dims {
		if auto < 0 && d.symbolic().Equal(symbolic.Of(Auto)) {
			auto = i
		} else {
			known = append(known, d.size)
			product = product.Mul(d.symbolic())
		}
	}
	if _, ok := ir.CountOf(known); !ok || auto < 0 || product.Value == 0 {
		return ok && auto < 0 && product.Equal(count)
	}
	size := count.Div(product)
	dims[auto] = dims[auto].withSize(size)
	return size.Mul(product).Equal(count)
}

// SplitAxis replaces one axis by several whose sizes multiply to its own. One size may be [Auto].
func (s Shape) SplitAxis(a Axis, into ...Dim) Shape {
	return s.derive("SplitAxis", func() Shape { return s.split(a, into) })
}

func (s *Shape) split(a Axis, into []Dim) Shape {
	position := s.axis(a)
	var parts Shape
	parts.push(into...)
	if len(into) == 0 || !fitSizes(parts.dims(), s.sizeAt(position)) {
		fault.Raise(ErrShape, "cannot split axis %v of %v into %v", a, *s, lists.Clone(into))
	}
	parts.axes[0].shardedOver = s.axes[position].shardedOver
	return s.spliced(position, 1, parts.dims()...)
}

// Merge replaces axes by one, named into, which stands where the last one listed stood.
func (s Shape) Merge(into Axis, axes ...Axis) Shape {
	return s.derive("Merge", func() Shape {
		var storage [MaxRank]int
		merged, _ := s.merged(storage[:0], into, axes)
		return merged
	})
}

// merged also returns the order that makes the axes neighbours.
func (s *Shape) merged(storage []int, into Axis, axes []Axis) (merged Shape, order []int) {
	if len(axes) == 0 {
		fault.Raise(ErrShape, "no axes given to merge in %v", *s)
	}
	var listed [MaxRank]int
	moved := s.positions(listed[:0], axes)
	order = s.gathering(storage, moved, moved[len(moved)-1])
	joint := into.Of(1)
	for _, position := range moved {
		joint = joint.withSize(joint.symbolic().Mul(s.sizeAt(position)))
		joint.shardedOver = max(joint.shardedOver, s.axes[position].shardedOver)
	}
	together := s.permuted(order)
	return together.spliced(slices.Index(order, moved[0]), len(moved), joint), order
}
