package tenon

import "github.com/tenon-ml/tenon/internal/graph/ir"

// What the operations that are built from other public ones share. They work by position, and name the result last.

// positional returns t without its names.
func (t Tensor) positional() Tensor {
	usable(t)
	s := *t.shape
	for i := range s.dims() {
		s.axes[i].name = Unnamed
	}
	return Tensor{t.node, &s}
}

// namedLike gives t the names of as many axes.
func (t Tensor) namedLike(dims []Dim) Tensor {
	names := make([]Axis, len(dims))
	for i, d := range dims {
		names[i] = d.name
	}
	return t.Named(names...)
}

// wide returns t as F32 if it is a narrower float.
func (t Tensor) wide() Tensor { return t.apply(ir.Widen) }

// apply returns an elementwise formula of t, or panics with t's error.
func (t Tensor) apply(f func(x *ir.Node) *ir.Node) Tensor {
	usable(t)
	return recordSymbolic("Apply", func() Tensor { return t.with(f(t.node)) })
}

// withTrailing appends axes of size 1, so that t lines up with earlier axes of another tensor.
func (t Tensor) withTrailing(count int) Tensor {
	for range count {
		t = t.Unsqueeze(-1)
	}
	return t
}

// countingTo returns 0, 1, 2 and so on below a size, as I64.
func countingTo(size Size) Tensor { return Iota(shapeOf(I64, []Dim{Unnamed.Sized(size)}), 0) }

// affine returns t*slope + offset.
func (t Tensor) affine(slope, offset float64) Tensor { return t.MulScalar(slope).AddScalar(offset) }

// filled returns v where cond holds, and t elsewhere.
func (t Tensor) filled(cond Tensor, v float64) Tensor { return Where(cond, t.Const(v), t) }
