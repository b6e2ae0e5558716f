package vecmath

import (
	"math"

	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

func sin(x vm.Value) vm.Value { return sineOf(quarterTurns(abs(x))).Xor(signOf(x)) }

func cos(x vm.Value) vm.Value {
	turns, rest := quarterTurns(abs(x))
	return sineOf(turns.Add(turns.Const(1)), rest)
}

func tan(x vm.Value) vm.Value {
	turns, rest := quarterTurns(abs(x))
	sine, cosine := sinCosOfSmall(rest)
	even := isEven(turns)
	return even.Select(sine, neg(cosine)).Div(even.Select(cosine, sine)).Xor(signOf(x))
}

func isEven(n vm.Value) vm.Value { return n.And(n.Const(1)).Equal(n.Const(0)) }

// sineOf returns the sine of so many quarter turns and a small rest.
func sineOf(turns, rest vm.Value) vm.Value {
	halfTurn := signOf(turns.ShiftLeft(turns.Type.Bits() - 2))
	return isEven(turns).Select(sinCosOfSmall(rest)).Xor(halfTurn)
}

func sinCosOfSmall(x vm.Value) (sine, cosine vm.Value) {
	f, square := formatOf(x), x.Mul(x)
	return f.sin.at(square).Mul(square).MulAdd(x, x), f.cos.at(square).MulAdd(square, x.Const(1))
}

func atan2(y, x vm.Value) vm.Value {
	across, up, zero := abs(x), abs(y), x.Const(0)
	steep := across.Less(up)
	slope := steep.Select(across, up).Div(steep.Select(up, across))
	square := slope.Mul(slope)
	angle := formatOf(x).atan.at(square).Mul(square).MulAdd(slope, slope)
	// Two zeros, or two infinities, have no quotient.
	angle = across.Equal(up).Select(up.Equal(zero).Select(zero, x.Const(math.Pi/4)), angle)
	angle = steep.Select(x.Const(math.Pi/2).Sub(angle), angle)
	leftward := x.Signed().Less(x.Signed().Const(0))
	return leftward.Select(x.Const(math.Pi).Sub(angle), angle).Or(signOf(y))
}
