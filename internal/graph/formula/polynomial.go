package formula

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// fit is a polynomial in the distance from a centre, for each precision.
type fit struct {
	centre   float64
	f32, f64 []float64
}

func (f *fit) at(x *ir.Node) *ir.Node {
	if f.centre != 0 {
		x = plus(x, -f.centre)
	}
	return horner(x, byPrecision(x, f.f32, f.f64))
}

// horner evaluates a polynomial whose highest power comes first.
func horner(x *ir.Node, coefficients []float64) *ir.Node {
	sum := ir.Like(x, coefficients[0])
	for _, coefficient := range coefficients[1:] {
		sum = plus(mul(sum, x), coefficient)
	}
	return sum
}

func byPrecision[T any](x *ir.Node, f32, f64 T) T {
	if x.DType == dtype.F32 {
		return f32
	}
	return f64
}
