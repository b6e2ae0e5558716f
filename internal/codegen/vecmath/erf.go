package vecmath

import (
	"math"

	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// erf needs no second formula near 0, since expm1 keeps small values accurate.
func erf(x vm.Value) vm.Value {
	f := formatOf(x)
	size := atMost(abs(x), f.erfOne)
	return abs(expm1Moderate(f.erf.at(size).Mul(size))).Or(signOf(x))
}

// normalBelow is Φ(x), for F32.
func normalBelow(x vm.Value) vm.Value {
	size := atMost(abs(x), 32)
	tail := Exp2NonPositive(normalTailF32.at(size).MulAdd(size, x.Const(-1)))
	return x.Less(x.Const(0)).Select(tail, x.Const(1).Sub(tail))
}

func gelu(x vm.Value) vm.Value { return x.Mul(normalBelow(x)) }

func geluSlope(x vm.Value) vm.Value {
	density := Exp2NonPositive(x.Mul(x).MulAdd(x.Const(-math.Log2E/2), x.Const(math.Log2(ir.NormalPeak))))
	return x.MulAdd(density, normalBelow(x))
}

// geluTanh is for F32.
func geluTanh(x vm.Value) vm.Value {
	slope := x.Mul(x).MulAdd(x.Const(-ir.GeluTanhCubic*math.Log2E), x.Const(-ir.GeluTanhLinear*math.Log2E))
	return x.Div(Exp2(atMost(atLeast(slope.Mul(x), -127), 128)).Add(x.Const(1)))
}
