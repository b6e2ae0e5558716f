package blas

import (
	"math"

	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// vectorUnroll is enough independent sums to hide the latency of adding.
const vectorUnroll = 4

// result returns where a kernel may leave one number, until the next allocation.
func result[T Float](c *Context) []T {
	defer c.Release(c.Mark())
	return Alloc[T](c, 1)
}

var dotKernel = NewKernel(5, MostLanes, func(w Writer, tail int) {
	x, y, sums := w.Variable(2), w.Variable(3), w.Zeros(vectorUnroll)
	w.Sweep(0, vectorUnroll, tail, func(count int) {
		ofX := w.Read(x, count)
		own := sums.Slice(0, ofX.Parts)
		own.Update(vm.MulAdd, ofX, w.Read(y, count), own)
	}, x, y)
	w.Write(w.Argument(4), 1, sums.Fold(vm.Value.Add))
})

// Dot returns the sum of the products of x and y.
func Dot[T Float](c *Context, x, y []T) (sum T) {
	y = y[:len(x)]
	if c.Machine == nil {
		var total float64
		for i, v := range x {
			total += float64(v) * float64(y[i])
		}
		return T(total)
	}
	s, out := SpanOf[T](c, len(x), vectorUnroll), result[T](c)
	Call[T](c, dotKernel, s.Tail, s.Turns, s.Vectors, Address(x), Address(y), Address(out))
	return out[0]
}

var axpyKernel = NewKernel(5, MostLanes, func(w Writer, tail int) {
	x, y, alpha := w.Variable(2), w.Variable(3), w.Number(4)
	w.Sweep(0, vectorUnroll, tail, func(count int) {
		w.Write(y, count, w.Read(x, count).MulAdd(alpha, w.Read(y, count)))
	}, x, y)
})

// Axpy adds alpha times x to y.
func Axpy[T Float](c *Context, alpha T, x, y []T) {
	y = y[:len(x)]
	if c.Machine == nil {
		for i, v := range x {
			y[i] += alpha * v
		}
		return
	}
	s := SpanOf[T](c, len(x), vectorUnroll)
	Call[T](c, axpyKernel, s.Tail, s.Turns, s.Vectors, Address(x), Address(y), Bits(alpha))
}

var scaleKernel = NewKernel(5, MostLanes, func(w Writer, tail int) {
	x, y, alpha := w.Variable(2), w.Variable(3), w.Number(4)
	w.Sweep(0, vectorUnroll, tail, func(count int) { w.Write(y, count, w.Read(x, count).Mul(alpha)) }, x, y)
})

// Scale sets y, which may be x, to alpha times x.
func Scale[T Float](c *Context, alpha T, x, y []T) {
	y = y[:len(x)]
	if c.Machine == nil {
		for i, v := range x {
			y[i] = alpha * v
		}
		return
	}
	s := SpanOf[T](c, len(x), vectorUnroll)
	Call[T](c, scaleKernel, s.Tail, s.Turns, s.Vectors, Address(x), Address(y), Bits(alpha))
}

// Abs returns the magnitudes of floats.
func Abs(v vm.Value) vm.Value { return v.And(v.Bits(1<<(v.Type.Bits()-1) - 1)) }

var maxAbsKernel = NewKernel(4, MostLanes, func(w Writer, tail int) {
	x, largest := w.Variable(2), w.Zeros(vectorUnroll)
	w.Sweep(0, vectorUnroll, tail, func(count int) {
		sizes := Abs(w.Read(x, count))
		own := largest.Slice(0, sizes.Parts)
		own.Update(vm.Max, sizes, own)
	}, x)
	w.Write(w.Argument(3), 1, largest.Fold(vm.Value.Max))
})

// MaxAbs returns the greatest magnitude in x, passing over NaN, or 0.
func MaxAbs[T Float](c *Context, x []T) (largest T) {
	if c.Machine == nil {
		for _, v := range x {
			if size := T(math.Abs(float64(v))); size > largest {
				largest = size
			}
		}
		return largest
	}
	s, out := SpanOf[T](c, len(x), vectorUnroll), result[T](c)
	Call[T](c, maxAbsKernel, s.Tail, s.Turns, s.Vectors, Address(x), Address(out))
	return out[0]
}
