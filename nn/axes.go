package nn

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// locate returns the position of an axis of x, counted from 0.
func locate(x tenon.Tensor, a tenon.Axis) tenon.Axis {
	require(x)
	position, ok := x.SymbolicShape().Lookup(a)
	if !ok {
		refuse(tenon.ErrShape, "there is no axis %v in %v", a, x.Shape())
	}
	return tenon.Axis(position)
}

// meeting returns the position in x that an axis of a parameter applies to: that of its name, or else usual.
func meeting(x, parameter tenon.Tensor, a, usual tenon.Axis) tenon.Axis {
	if name := parameter.Shape().Name(a); name != tenon.Unnamed {
		return locate(x, name)
	}
	return locate(x, usual)
}

func positions(rank int) []tenon.Axis {
	axes := make([]tenon.Axis, rank)
	for i := range axes {
		axes[i] = tenon.Axis(i)
	}
	return axes
}

// otherAxes returns every position of x but one.
func otherAxes(x tenon.Tensor, position tenon.Axis) []tenon.Axis {
	return slices.Delete(positions(x.Rank()), int(position), int(position)+1)
}

// moved takes the axis at one position to another.
func moved(x tenon.Tensor, from, to tenon.Axis) tenon.Tensor {
	from = locate(x, from)
	if from == to {
		return x
	}
	return x.Permute(slices.Insert(otherAxes(x, from), int(to), from)...)
}

// along repeats a vector to the shape and type of x, in which it lies along one axis.
func along(what string, vector, x tenon.Tensor, position tenon.Axis) tenon.Tensor {
	requireRank(what, vector, 1)
	require(x)
	if !vector.SymbolicSize(0).Equal(x.SymbolicSize(position)) {
		refuse(tenon.ErrShape, "the %s %v does not fit axis %v of %v", what, vector.Shape(), position, x.Shape())
	}
	return vector.Named(tenon.Unnamed).Cast(x.DType()).BroadcastAlong(x.SymbolicShape(), position)
}

// affine scales and shifts x along one axis. Either vector may be absent.
func affine(x, weight, bias tenon.Tensor, position tenon.Axis) tenon.Tensor {
	if present(weight) {
		x = x.Mul(along("weight", weight, x, position))
	}
	if present(bias) {
		x = x.Add(along("bias", bias, x, position))
	}
	return x
}

// resized is [tenon.Shape.Resize] for a size that may vary.
func resized(s tenon.Shape, position tenon.Axis, size tenon.Size) tenon.Shape {
	if !size.Varies() {
		return s.Resize(position, size.Int()) // which keeps the axis sharded
	}
	return s.Remove(position).Insert(position, s.Name(position).Sized(size))
}

func shapeOf(dims ...tenon.Dim) tenon.Shape { return tenon.NewShape(tenon.F32).Insert(-1, dims...) }

// weightShape is {out, in}. A name cannot appear twice, and an output without one keeps the input's.
func weightShape(in, out tenon.Dim) tenon.Shape {
	outputs := shapeOf(out)
	if outputs.Name(0) == shapeOf(in).Name(0) {
		outputs = outputs.Named(tenon.Unnamed)
	}
	return outputs.Insert(-1, in)
}
