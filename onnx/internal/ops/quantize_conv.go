package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

func isByte(dt tenon.DType) bool { return dt == tenon.U8 || dt == tenon.I8 }

// isLowest reports whether a zero point of bytes of a type is known to be their least, which is 0 as U8.
func isLowest(zero *value, dt tenon.DType) bool {
	if dt == tenon.I8 {
		return isEverywhere(zero, -128)
	}
	return isEverywhere(zero, 0)
}

// isMiddle reports whether a zero point of bytes of a type is known to be their middle, which is 0 as I8.
func isMiddle(zero *value, dt tenon.DType) bool {
	if dt == tenon.U8 {
		return isEverywhere(zero, 128)
	}
	return isEverywhere(zero, 0)
}

// isEverywhere reports whether a zero point is a constant with one number throughout. An absent one is 0.
func isEverywhere(zero *value, number float64) bool {
	if zero == nil {
		return number == 0
	}
	numbers := zero.known()
	return numbers != nil && !slices.ContainsFunc(numbers, func(v float64) bool { return v != number })
}

// known returns the elements of a constant scale or zero point, or nil for any other value.
func (v *value) known() []float64 {
	switch s := v.shape(); {
	case !v.shared || s.Rank() > 1 || s.Count() > mostRead:
		return nil
	case v.host != nil:
		return mapped(v.host.ints, func(n integer) float64 { return float64(n.fixed()) })
	case s.DType() == tenon.U8:
		return numbersOf[uint8](v.tensor)
	case s.DType() == tenon.I8:
		return numbersOf[int8](v.tensor)
	case s.DType() == tenon.I32:
		return numbersOf[int32](v.tensor)
	case s.DType() == tenon.F32:
		return numbersOf[float32](v.tensor)
	}
	return nil
}

func numbersOf[T uint8 | int8 | int32 | float32](t tensor) []float64 {
	return mapped(must(tenon.Data[T](t)), func(v T) float64 { return float64(v) })
}

// orAbsent returns a value's tensor, or for nil the zero Tensor.
func (v *value) orAbsent() tensor {
	if v == nil {
		return tensor{}
	}
	return v.asTensor()
}

// operand is bytes and their zero point, which may be nil.
type operand struct {
	bytes tensor
	zero  *value
}

func (c *call) operand(bytes, zero int) operand {
	o := operand{bytes: c.in(bytes)}
	if c.has(zero) {
		o.zero = c.inputs[zero]
	}
	return o
}

// byteConvolver reads what the convolutions of bytes have in common. They give exact sums, to which they add a bias of
// I32 if it is present. Unsigned bytes by signed ones have the fastest kernels, so the zero points come off afterwards.
func byteConvolver(a *attributes) func(x, kernel operand, bias tensor) tensor {
	declared, groups := readWindow(a), a.count("group", 1)
	return func(input, kernel operand, bias tensor) tensor {
		w := declared.over(spatialSizes(input.bytes), fixedSpatialSizes(kernel.bytes))
		o := tenon.ConvOptions{Stride: w.strides, Dilation: w.dilations, Groups: groups}
		rank := kernel.bytes.Rank()
		x, xZero := asBytes(input.bytes, input.zero.orAbsent(), tenon.U8)
		xZero = xZero.Reshape()
		startsAtZero := isLowest(input.zero, input.bytes.DType())
		if startsAtZero {
			o.Padding, o.PaddingAfter = w.before, w.after
		} else {
			x = w.padded(x.Cast(tenon.U8), xZero.Cast(tenon.U8)).Cast(tenon.I32)
		}

		weights, weightZero := asBytes(kernel.bytes, leading(kernel.zero.orAbsent(), rank), tenon.I8)
		centredWeights := weights.Sub(weightZero)
		var sums tensor
		switch {
		case isMiddle(kernel.zero, kernel.bytes.DType()):
			sums = x.Conv(weights, o)
		case groups > 1:
			sums = x.Conv(centredWeights.Cast(tenon.I16).Cast(tenon.I32), o)
		default:
			ones := tenon.Ones(tenon.I32, append([]int{1, 1}, w.sizes...)...)
			windowSums := x.Sum(1, tenon.Keep).Conv(ones, o)
			sums = x.Conv(weights, o).Sub(windowSums.Mul(along(weightZero, 1, rank)))
		}
		check(sums.Err())

		if !startsAtZero {
			bias = plus(xZero.Neg().Mul(centredWeights.Sum(span(1, rank)...)), bias)
		}
		if present(bias) {
			return sums.Add(along(bias, 1, rank))
		}
		return sums
	}
}

// padded puts the window's padding around x.
func (w window) padded(x, filler tensor) tensor {
	for i := range w.sizes {
		x = x.Pad(axis(2+i), w.before[i], w.after[i], tenon.PadOptions{Value: filler})
	}
	return x
}

func convInteger(a *attributes) function {
	convolve := byteConvolver(a)
	return func(c *call) tensor { return convolve(c.operand(0, 2), c.operand(1, 3), tensor{}) }
}

func qLinearConv(a *attributes) function {
	convolve := byteConvolver(a)
	return func(c *call) tensor {
		sums := convolve(c.operand(0, 2), c.operand(3, 5), c.optional(8))
		return c.requantized(sums, leading(c.in(4), sums.Rank()-1))
	}
}
