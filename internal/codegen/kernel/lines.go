package kernel

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// Lines is an array seen as lines along the axis of a sort or a running total. Its strides count elements.
type Lines struct {
	DType         dtype.DType
	Along, Across int
}

// Interleaved reports whether neighbouring lines lie closer together than a line's own elements.
func (l Lines) Interleaved() bool {
	return l.Across != 0 && max(l.Across, -l.Across) < max(l.Along, -l.Along)
}

// Transposed returns the lines that cross l's.
func (l Lines) Transposed() Lines { return Lines{l.DType, l.Across, l.Along} }

func (l Lines) ints() []int { return []int{int(l.DType), l.Along, l.Across} }

// cursor is a variable that points into Lines.
type cursor struct {
	Lines
	b  *vm.Builder
	at vm.Scalar
}

func (l Lines) cursor(b *vm.Builder, start vm.Scalar) cursor { return cursor{l, b, b.Copy(start)} }

//go:noinline
func (c cursor) fork() cursor { return c.cursor(c.b, c.at) }

func (c cursor) advance(elements, lines int) {
	c.b.Advance(c.at, (elements*c.Along+lines*c.Across)*c.DType.Size())
}

// runs returns the memory of count elements, which start skipped past the cursor.
func (c cursor) runs(skipped, count int) func(int) vm.Run {
	stride := c.Along * c.DType.Size()
	return func(int) vm.Run { return vm.Run{Start: vm.At(c.at, skipped*stride), Stride: stride, Count: count} }
}

// load reads up to one vector.
func (c cursor) load(skipped, count int) vm.Value {
	return c.b.LoadRuns(c.DType, 1, c.runs(skipped, count))
}

func (c cursor) store(skipped, count int, v vm.Value) {
	c.b.StoreRuns(c.DType, 1, c.runs(skipped, count), v)
}
