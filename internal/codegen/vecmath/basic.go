package vecmath

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

func neg(x vm.Value) vm.Value {
	if x.Type.Is(dtype.Float) {
		return x.Xor(x.SignBit())
	}
	return x.Const(0).Sub(x)
}

func abs(x vm.Value) vm.Value {
	switch x.Type.Kind() {
	case dtype.Float:
		return x.And(x.Bits(1<<(x.Type.Bits()-1) - 1))
	case dtype.Signed:
		return x.Max(neg(x))
	}
	return x
}

func sign(x vm.Value) vm.Value {
	zero := x.Const(0)
	return zero.Less(x).Select(x.Const(1), x.Less(zero).Select(x.Const(-1), x))
}

// maximum lets NaN win, and puts -0 below +0.
func maximum(a, b vm.Value) vm.Value {
	if a.Type == dtype.Bool {
		return a.Or(b)
	}
	if !a.Type.Is(dtype.Float) {
		return a.Max(b)
	}
	if c, ok := b.Float(); ok && c == 0 && !math.Signbit(c) {
		return b.Max(a).Add(b) // adding +0 turns -0 into it
	} else if ok && !math.IsNaN(c) {
		return b.Max(a)
	}
	// The two orders differ only for NaN, which survives the OR, and for zeros of both signs.
	one, other := a.Max(b), b.Max(a)
	return one.Or(other).Xor(signOf(one.Xor(other)))
}

// minimum lets NaN win, and puts -0 below +0.
func minimum(a, b vm.Value) vm.Value {
	if a.Type == dtype.Bool {
		return a.And(b)
	}
	if !a.Type.Is(dtype.Float) {
		return a.Min(b)
	}
	if c, ok := b.Float(); ok && !math.IsNaN(c) && (c != 0 || !math.Signbit(c)) {
		return b.Min(a)
	}
	return a.Min(b).Or(b.Min(a))
}
