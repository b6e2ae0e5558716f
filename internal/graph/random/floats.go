package random

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Unit returns F32 or F64 values in [0, 1), from a random mantissa under the exponent of 1.
func (s Stream) Unit(dt dtype.DType) *ir.Node {
	bits := s.Bits(dtype.UnsignedOf(dt.Bits()))
	mantissa := ir.ApplyBits(ir.ShiftRightLogical, bits, uint64(dt.Bits()-dt.MantissaBits()))
	return ir.ApplyConst(ir.Sub, ir.NewBitCast(ir.ApplyBits(ir.Or, mantissa, bitsOf(dt, 1)), dt), 1)
}

func bitsOf(dt dtype.DType, v float64) uint64 {
	if dt == dtype.F32 {
		return uint64(math.Float32bits(float32(v)))
	}
	return math.Float64bits(v)
}

// Scaled returns x*scale + shift.
func Scaled(x *ir.Node, scale, shift float64) *ir.Node {
	number := func(v float64) *ir.Node { return ir.NewScalar(x.DType, x.Dims, x.DType.Literal(v)) }
	return ir.Apply(ir.Add, ir.RoundedProduct(x, number(scale)), number(shift))
}

// exponential returns positive, finite values with mean 1.
func (s Stream) exponential(dt dtype.DType) *ir.Node {
	return negatedLog(ir.ApplyConst(ir.Max, s.Unit(dt), math.Ldexp(0.5, -dt.MantissaBits())))
}

// Gumbel returns F32 or F64 values from the standard Gumbel distribution.
func (s Stream) Gumbel(dt dtype.DType) *ir.Node { return negatedLog(s.exponential(dt)) }

// Normal returns F32 or F64 values from the standard normal distribution, by the method of Box and Muller.
func (s Stream) Normal(dt dtype.DType) *ir.Node {
	radius := ir.Apply(ir.Sqrt, ir.ApplyConst(ir.Mul, s.exponential(dt), 2))
	halfTurns := ir.ApplyConst(ir.Sub, s.second().Unit(dt), 0.5)
	coefficients := []float64{math.Pi}
	for k := 1; k < seriesLength(dt); k++ {
		coefficients = append(coefficients, -coefficients[k-1]*(math.Pi*math.Pi)/float64(2*k*(2*k+1)))
	}
	return ir.Apply(ir.Mul, radius, oddSeries(halfTurns, coefficients))
}

// negatedLog returns -log x for a positive, normal x. It stands in for Log, whose last bit differs between back ends.
func negatedLog(x *ir.Node) *ir.Node {
	dt := x.DType
	lowest := bitsOf(dt, math.Sqrt2/2)
	shifted := ir.ApplyBits(ir.Sub, ir.AsUnsigned(x), lowest)
	exponentBits := ir.ApplyBits(ir.ShiftRightArithmetic, shifted, uint64(dt.MantissaBits()))
	exponent := ir.NewCast(ir.NewCast(exponentBits, dtype.I32), dt)
	mantissa := ir.NewBitCast(ir.ApplyBits(ir.Add, ir.ApplyBits(ir.And, shifted, 1<<dt.MantissaBits()-1), lowest), dt)
	ratio := ir.Apply(ir.Div, ir.ApplyConst(ir.Sub, mantissa, 1), ir.ApplyConst(ir.Add, mantissa, 1))
	coefficients := make([]float64, seriesLength(dt)-1)
	for k := range coefficients {
		coefficients[k] = 2 / float64(2*k+1)
	}
	return ir.Apply(ir.Sub, ir.RoundedProduct(exponent, ir.Like(x, -math.Ln2)), oddSeries(ratio, coefficients))
}

func seriesLength(dt dtype.DType) int {
	if dt == dtype.F32 {
		return 6
	}
	return 11
}

// oddSeries returns the sum of coefficients[k] * x^(2k+1).
func oddSeries(x *ir.Node, coefficients []float64) *ir.Node {
	last := len(coefficients) - 1
	square, sum := ir.Apply(ir.Mul, x, x), ir.Like(x, coefficients[last])
	for _, coefficient := range slices.Backward(coefficients[:last]) {
		sum = ir.ApplyConst(ir.Add, ir.RoundedProduct(sum, square), coefficient)
	}
	return ir.RoundedProduct(sum, x)
}
