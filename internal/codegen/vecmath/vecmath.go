// Package vecmath writes the elementwise operations for the virtual vector machine.
//
// Narrow integers are held as I32 and narrow floats as F32, always with a value of their own type.
package vecmath

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// function is one operation. It has one of unary, binary and typed.
type function struct {
	unary  func(x vm.Value) vm.Value
	binary func(a, b vm.Value) vm.Value
	typed  func(result dtype.DType, args []vm.Value) vm.Value // for one that must know what its lanes stand for
	takes  func(t dtype.DType) bool                           // nil for all that the operation accepts
	cost   int                                                // roughly, in instructions
	exact  bool                                               // the result is a value of the arguments' type as it is
}

func isSingle(t dtype.DType) bool { return t == dtype.F32 }

func direct(op vm.Op) func(vm.Value) vm.Value {
	return func(x vm.Value) vm.Value { return x.Apply(op) }
}

var functions = [ir.OpCount]function{
	ir.Neg:            {unary: neg, cost: 1},
	ir.Abs:            {unary: abs, cost: 1},
	ir.Sign:           {unary: sign, cost: 4, exact: true},
	ir.Floor:          {unary: direct(vm.Floor), cost: 1, exact: true},
	ir.Ceil:           {unary: direct(vm.Ceil), cost: 1, exact: true},
	ir.Trunc:          {unary: direct(vm.Trunc), cost: 1, exact: true},
	ir.Round:          {unary: direct(vm.Round), cost: 1, exact: true},
	ir.Sqrt:           {unary: direct(vm.Sqrt), cost: 12},
	ir.Exp:            {unary: exp, cost: 18},
	ir.ExpNonPositive: {unary: expNonPositive, cost: 11},
	ir.Expm1:          {unary: expm1, cost: 20},
	ir.Log:            {unary: log, cost: 32},
	ir.Log1p:          {unary: log1p, cost: 40},
	ir.Tanh:           {unary: tanh, cost: 26},
	ir.Sigmoid:        {unary: sigmoid, cost: 28},
	ir.Erf:            {unary: erf, cost: 28},
	ir.Sin:            {unary: sin, cost: 24},
	ir.Cos:            {unary: cos, cost: 24},
	ir.Tan:            {unary: tan, cost: 32},
	ir.LeadingZeros:   {typed: leadingZeros, cost: 26, exact: true},
	ir.OnesCount:      {typed: onesCount, cost: 15, exact: true},
	ir.GeluSlope:      {unary: geluSlope, cost: 40, takes: isSingle},
	ir.Gelu:           {unary: gelu, cost: 26, takes: isSingle},
	ir.GeluTanh:       {unary: geluTanh, cost: 22, takes: isSingle},
	ir.Not:            {unary: vm.Value.Not, cost: 1},

	ir.Add:       {binary: vm.Value.Add, cost: 1},
	ir.Sub:       {binary: vm.Value.Sub, cost: 1},
	ir.Mul:       {binary: vm.Value.Mul, cost: 1},
	ir.Div:       {typed: div, cost: 8},
	ir.Rem:       {typed: rem, cost: 36},
	ir.FloorDiv:  {typed: floorDiv, cost: 60},
	ir.Mod:       {typed: mod, cost: 44},
	ir.Pow:       {binary: pow, cost: 100},
	ir.Atan2:     {binary: atan2, cost: 36},
	ir.Max:       {binary: maximum, cost: 4, exact: true},
	ir.MaxLoose:  {binary: vm.Value.Max, cost: 1, exact: true},
	ir.Min:       {binary: minimum, cost: 3, exact: true},
	ir.And:       {binary: vm.Value.And, cost: 1, exact: true},
	ir.Or:        {binary: vm.Value.Or, cost: 1, exact: true},
	ir.Xor:       {binary: vm.Value.Xor, cost: 1, exact: true},
	ir.Equal:     {binary: vm.Value.Equal, cost: 1, exact: true},
	ir.NotEqual:  {binary: vm.Value.NotEqual, cost: 1, exact: true},
	ir.Less:      {binary: vm.Value.Less, cost: 1, exact: true},
	ir.LessEqual: {binary: vm.Value.LessEqual, cost: 1, exact: true},

	ir.ShiftLeft:            {binary: shiftLeft, cost: 1},
	ir.ShiftRightLogical:    {typed: shiftRightLogical, cost: 1},
	ir.ShiftRightArithmetic: {typed: shiftRightArithmetic, cost: 1},
	ir.Threefry:             {typed: threefry, cost: 80, exact: true},
}

// Holds reports whether the lanes of any kernel can hold a type.
func Holds(t dtype.DType) bool { return HoldsInLoops(t) && !t.Is(dtype.Complex) && !t.IsFloat8() }

// HoldsInLoops reports whether those of a loop or a running total can.
func HoldsInLoops(t dtype.DType) bool { return t.Bits() >= 8 }

// Has reports whether Apply can write an elementwise operation whose last argument has type from.
func Has(op ir.Op, from, to dtype.DType) bool {
	switch f := &functions[op]; {
	case !HoldsInLoops(from) || !HoldsInLoops(to):
		return false
	case from.Is(dtype.Complex) || to.Is(dtype.Complex):
		return hasComplex(op)
	case op == ir.BitCast:
		return canBitCast(from, to)
	case op == ir.Cast || op == ir.Select:
		return true
	default:
		return (f.unary != nil || f.binary != nil || f.typed != nil) && (f.takes == nil || f.takes(from))
	}
}

// LaneBytes returns the width of the widest lanes that an operation uses.
func LaneBytes(op ir.Op, from, to dtype.DType) int {
	if from.Is(dtype.Complex) && isComplexInF64(op) {
		return 8
	}
	from, to = from.Part(), to.Part()
	if op == ir.Cast && castsThroughF64(from, to) || dividesInF64(op, to) {
		return 8
	}
	return max(from.Size(), to.Size(), 4)
}

// Cost returns roughly how many instructions an operation takes.
func Cost(op ir.Op) int { return max(functions[op].cost, 1) }

// Apply writes an elementwise operation whose last argument has type from.
func Apply(op ir.Op, from, to dtype.DType, args ...vm.Value) (result vm.Value) {
	f := &functions[op]
	switch {
	case op == ir.Select:
		return args[0].Select(args[1], args[2])
	case op == ir.Cast:
		return Cast(args[0], from, to)
	case op == ir.BitCast:
		return bitCast(args[0], from, to)
	case from.Is(dtype.Complex) || to.Is(dtype.Complex):
		return applyComplex(op, to, args[0], args[len(args)-1])
	case f.typed != nil:
		result = f.typed(to, lists.Clone(args)) // the copy keeps every caller's arguments off the heap
	case f.unary != nil:
		result = f.unary(args[0])
	default:
		result = f.binary(args[0], args[1])
	}
	if f.exact && !to.IsFloat8() { // some of which lack -0
		return result
	}
	return narrow(result, to)
}

// Constant returns a literal in every lane.
func Constant(b *vm.Builder, t dtype.DType, value dtype.Literal) vm.Value {
	switch t.Kind() {
	case dtype.Float:
		return b.Const(vm.LaneType(t), value.Float())
	case dtype.Complex:
		return vm.Complex(b.Const(t.Part(), value.Float()), b.Const(t.Part(), math.Float64frombits(value.ImagBits)))
	case dtype.Boolean:
		return b.Bits(t, value.Bits)
	}
	return b.Bits(vm.LaneType(t), value.Bits)
}
