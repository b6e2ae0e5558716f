package graphtest

import (
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon"
)

// divide keeps to whole numbers, so that what follows stays exact.
func (g *Graph) divide(x tensor) (string, tensor) {
	divisor := g.partner(x)
	if g.Rounds {
		return "ratio", x.Div(divisor.Abs().AddScalar(1))
	}
	divisions := []func(a, b tensor) tensor{tensor.Rem, tensor.Mod, tensor.FloorDiv}
	if slices.Contains(IntegerTypes, x.DType()) {
		divisions = append(divisions, tensor.Div, func(a, b tensor) tensor { return a.Pow(b.ModScalar(7)) })
	}
	which := g.IntN(len(divisions))
	return fmt.Sprint("divide ", which), divisions[which](x, tenon.Where(divisor.EqualScalar(0), x.Const(3), divisor))
}

func (g *Graph) onBits(x tensor) (string, tensor) {
	if g.Rounds {
		return "same", x
	}
	which, bits := g.IntN(6), x.Cast(Pick(g, IntegerTypes...))
	switch which {
	case 0:
		bits = bits.LeadingZeros()
	case 1:
		bits = bits.OnesCount()
	case 2:
		bits = x.Cast(tenon.I32).Cast(tenon.F32).BitCast(tenon.U32).OnesCount()
	default:
		shifts := []func(a, b tensor) tensor{tensor.ShiftLeft, tensor.ShiftRightLogical, tensor.ShiftRightArithmetic}
		bits = shifts[which-3](bits, g.partner(bits))
	}
	return fmt.Sprint("bits ", which), g.Small(bits.Cast(x.DType()))
}

func (g *Graph) transcendental(x tensor) (string, tensor) {
	if !g.Rounds {
		return "round away", x.RoundAway()
	}
	functions := []func(tensor) tensor{
		tensor.Cos, tensor.Atan, tensor.Asinh, tensor.Softplus,
		func(x tensor) tensor { return x.Tanh().Tan() },
		func(x tensor) tensor { return x.Atan2(g.partner(x).Abs().AddScalar(1)) },
		func(x tensor) tensor { return x.Abs().AddScalar(1).Pow(g.partner(x).Tanh()) },
	}
	which := g.IntN(len(functions))
	return fmt.Sprint("transcendental ", which), functions[which](g.Small(x))
}

func (g *Graph) noise(x tensor) (string, tensor) {
	rng := tenon.RNG{State: g.Dense(tenon.U64, -100, 100)}
	if g.Chance(2) {
		keep, _ := rng.Bernoulli(x.Shape().WithDType(tenon.Bool), 0.7)
		return "dropout", tenon.Where(keep, x, x.Const(0))
	}
	noise, _ := rng.Uniform(x.Shape().WithDType(tenon.I32), 0, 3)
	if g.Rounds {
		noise, _ = rng.Normal(x.Shape(), 0, 1)
	}
	return "noise", x.Add(noise.Cast(x.DType()))
}

// IntegerTypes lists those that take whole bytes.
var IntegerTypes = []tenon.DType{tenon.I8, tenon.I16, tenon.I32, tenon.I64, tenon.U8, tenon.U16, tenon.U32, tenon.U64}
