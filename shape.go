package tenon

import (
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Shape is an element type and up to [MaxRank] axes, each with a size and perhaps
// a name. It is a comparable value that never allocates. Like a tensor it carries
// the error of a failed operation, which [Shape.Err] returns.
type Shape struct {
	axes  [MaxRank]Dim
	rank  uint8
	dtype DType
	err   *Error
}

// NewShape returns a shape without names.
func NewShape(dt DType, sizes ...int) (s Shape) {
	s.err = attempt("NewShape", func() { s = unnamedShape(dt, sizes) })
	return s
}

func unnamedShape(dt DType, sizes []int) Shape {
	s := Shape{dtype: dt}
	for _, size := range sizes {
		s.push(Unnamed.Of(size))
	}
	return s.validated()
}

func shapeOf(dt DType, dims []Dim) Shape {
	s := Shape{dtype: dt}
	s.push(dims...)
	return s.validated()
}

// push appends axes, leaving their checking to validated.
func (s *Shape) push(dims ...Dim) {
	for _, d := range dims {
		if s.rank == MaxRank {
			fault.Raise(ErrShape, "the result would have more than %d axes", MaxRank)
		}
		s.axes[s.rank] = d
		s.rank++
	}
}

func (s *Shape) validated() Shape {
	s.dtype.checked()
	var sizes [MaxRank]int
	for i, d := range s.dims() {
		if d.named() {
			if _, ok := d.name.name(); !ok {
				fault.Raise(ErrShape, "%v is not a name; use Name or Unnamed", d.name)
			}
			if indexOfName(s.axes[:i], d.name) >= 0 {
				fault.Raise(ErrShape, "the name %v would appear twice in %v", d.name, *s)
			}
		}
		if d.symbolic().Less(symbolic.Of(0)) {
			fault.Raise(ErrShape, "size %d is negative in %v", d.size, *s)
		}
		sizes[i] = d.size
	}
	if _, ok := ir.CountOf(sizes[:s.rank]); !ok {
		fault.Raise(ErrShape, "%v has too many elements", *s)
	}
	return *s
}

// usable passes on the error that s carries, and refuses the zero Shape.
func (s *Shape) usable() {
	if s.err != nil {
		panic(s.err)
	}
	if s.dtype == 0 {
		fault.Raise(ErrShape, "the shape is the zero Shape")
	}
}

func (s *Shape) dims() []Dim { return s.axes[:s.rank:s.rank] }

func indexOfName(dims []Dim, name Axis) int {
	if name == Unnamed {
		return -1
	}
	return slices.IndexFunc(dims, func(d Dim) bool { return d.name == name })
}

func sizesOf(dims []Dim) []int {
	sizes := make([]int, len(dims))
	for i, d := range dims {
		sizes[i] = d.size
	}
	return sizes
}

// Err returns the error of the operation that made s, if it failed.
func (s Shape) Err() error { return s.err.orNil() }

// DType returns the element type.
func (s Shape) DType() DType { return s.dtype }

// Rank returns the number of axes.
func (s Shape) Rank() int { return int(s.rank) }

// Sizes returns the size of each axis.
func (s Shape) Sizes() []int {
	s.fix()
	return s.sizes()
}

// sizes returns the sizes in the call that is being traced, and leaves no guard.
func (s *Shape) sizes() []int { return sizesOf(s.dims()) }

// Size returns the size of one axis. It panics with an [*Error] if there is none.
func (s Shape) Size(a Axis) int { return s.SymbolicSize(a).Int() }

// Name returns the name of an axis, or [Unnamed] if it has none or is not there.
func (s Shape) Name(a Axis) Axis {
	if position, ok := s.Lookup(a); ok {
		return s.axes[position].name
	}
	return Unnamed
}

// Names returns the name of each axis, with [Unnamed] for those that have none.
func (s Shape) Names() []Axis {
	names := make([]Axis, s.rank)
	for i := range names {
		names[i] = s.axes[i].name
	}
	return names
}

// FullyNamed reports whether every axis has a name, which holds at rank 0.
func (s Shape) FullyNamed() bool {
	return s.dtype != 0 && !slices.ContainsFunc(s.dims(), func(d Dim) bool { return !d.named() })
}

// Count returns the number of elements, or 0 for a shape that carries an error.
func (s Shape) Count() int {
	if s.dtype == 0 {
		return 0
	}
	return s.symbolicCount().Int()
}

// Bytes returns the memory that a tensor of this shape takes.
func (s Shape) Bytes() int { return dtype.DType(s.dtype).Bytes(s.Count()) }

// Strides returns how many elements apart each axis's neighbours lie in row-major order.
func (s Shape) Strides() []int { return ir.Strides(s.Sizes()) }

// SameSizes reports whether s and other have the same sizes in the same order, whatever their names and types.
func (s Shape) SameSizes(other Shape) bool {
	return s.dtype != 0 && other.dtype != 0 &&
		slices.EqualFunc(s.dims(), other.dims(), func(a, b Dim) bool { return a.symbolic().Equal(b.symbolic()) })
}

// Lookup returns where an axis is, counting from 0, and whether s has it.
func (s Shape) Lookup(a Axis) (position int, ok bool) {
	position = int(a)
	switch {
	case a >= Unnamed:
		position = indexOfName(s.dims(), a)
	case a < 0:
		position += int(s.rank)
	}
	if position < 0 || position >= int(s.rank) {
		return 0, false
	}
	return position, true
}

func (s *Shape) axis(a Axis) int {
	position, ok := s.Lookup(a)
	if !ok {
		fault.Raise(ErrShape, "no axis %v in %v", a, *s)
	}
	return position
}

// positions resolves axes, which must differ, into the caller's storage.
func (s *Shape) positions(into []int, axes []Axis) []int {
	for _, a := range axes {
		position := s.axis(a)
		if slices.Contains(into, position) {
			fault.Raise(ErrShape, "axis %v of %v is listed twice", a, *s)
		}
		into = append(into, position)
	}
	return into
}

// gap resolves the place of a new axis: a position counts in the result, and a name means before that axis.
func (s *Shape) gap(a Axis) int {
	if a >= Unnamed {
		return s.axis(a)
	}
	position := int(a)
	if a < 0 {
		position += int(s.rank) + 1
	}
	if position < 0 || position > int(s.rank) {
		fault.Raise(ErrShape, "position %v is out of range for a new axis of %v", a, *s)
	}
	return position
}

// label is how messages call an axis: by name if it has one.
func (s *Shape) label(position int) Axis {
	if d := s.axes[position]; d.named() {
		return d.name
	}
	return Axis(position)
}

// String gives {seq=128,d=384,f32} or {2,3,f32}, with ! after a sharded axis.
func (s Shape) String() string {
	switch {
	case s.err != nil:
		return "{error: " + s.err.Error() + "}"
	case s.dtype == 0:
		return "{}"
	}
	var text strings.Builder
	text.WriteByte('{')
	for _, d := range s.dims() {
		text.WriteString(d.String() + ",")
	}
	return text.String() + s.dtype.String() + "}"
}
