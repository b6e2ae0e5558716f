package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// One trace of a model serves many sizes of its inputs, as long as its operators work with tenon.Size, as these
// helpers do. To read a size as an int, by sizesOf, Tensor.Size or call.ints, is always right, but fixes it.

var (
	sizeZero = tenon.FixedSize(0)
	sizeOne  = tenon.FixedSize(1)
)

func fixedSizes(list []int) []tenon.Size {
	if list == nil {
		return nil
	}
	return mapped(list, tenon.FixedSize)
}

func anyVaries(sizes ...tenon.Size) bool { return slices.ContainsFunc(sizes, tenon.Size.Varies) }

func sizesIn(s tenon.Shape) []tenon.Size {
	check(s.Err())
	return mapped(span(0, s.Rank()), s.SymbolicSize)
}

// symbolicSizes is sizesOf without fixing them.
func symbolicSizes(t tensor) []tenon.Size {
	check(t.Err())
	return sizesIn(t.SymbolicShape())
}

func countOf(sizes []tenon.Size) tenon.Size {
	count := sizeOne
	for _, size := range sizes {
		count = count.Mul(size)
	}
	return count
}

// sizedShape checks sizes that came from the file.
func sizedShape(dt tenon.DType, sizes ...tenon.Size) tenon.Shape {
	s := tenon.NewShape(dt).Insert(0, mapped(sizes, tenon.Unnamed.Sized)...)
	check(s.Err())
	return s
}

// resizedShape returns x's shape with another size for one axis.
func resizedShape(x tensor, a axis, size tenon.Size) tenon.Shape {
	sizes := symbolicSizes(x)
	sizes[axisOf(x, int(a))] = size
	return sizedShape(x.DType(), sizes...)
}

// reshapedTo is Tensor.Reshape for sizes that may vary. One may be tenon.Auto.
func reshapedTo(x tensor, sizes ...tenon.Size) tensor {
	if !anyVaries(sizes...) {
		return x.Reshape(mapped(sizes, tenon.Size.Int)...)
	}
	flat := sizedShape(x.DType(), countOf(symbolicSizes(x)))
	return x.ReshapeTo(flat.SplitAxis(0, mapped(sizes, tenon.Unnamed.Sized)...))
}

// sizeTensor is Size.Tensor, except that a size that does not vary is a literal.
func sizeTensor(size tenon.Size) tensor { return integerOfSize(size).asTensor() }

// indicesTo is iota64 for a size that may vary.
func indicesTo(size tenon.Size) tensor { return tenon.Iota(sizedShape(tenon.I64, size), 0) }

// lesser guards which size is the lesser. A tie goes to one that varies, so that its guard includes the limit.
func lesser(a, b tenon.Size) tenon.Size {
	if !a.Varies() {
		a, b = b, a
	}
	if b.Less(a) {
		return b
	}
	return a
}

func greater(a, b tenon.Size) tenon.Size {
	if !a.Varies() {
		a, b = b, a
	}
	if a.Less(b) {
		return b
	}
	return a
}

func negated(s tenon.Size) tenon.Size { return sizeZero.Sub(s) }

// truncatedQuotient rounds towards 0, as ONNX's Div does.
func truncatedQuotient(a, b tenon.Size) tenon.Size {
	if !a.Varies() && !b.Varies() {
		return tenon.FixedSize(a.Int() / b.Int())
	}
	if a.Less(sizeZero) != b.Less(sizeZero) {
		return negated(negated(a).Div(b))
	}
	return a.Div(b)
}

func ceilQuotient(a, b tenon.Size) tenon.Size { return negated(negated(a).Div(b)) }
