package export

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/lowering"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// operators has the elementwise operations that ONNX has, for the types that lower leaves to it.
var operators = [ir.OpCount]string{
	ir.Neg: "Neg", ir.Abs: "Abs", ir.Sign: "Sign", ir.Floor: "Floor", ir.Ceil: "Ceil", ir.Round: "Round",
	ir.Sqrt: "Sqrt", ir.Exp: "Exp", ir.ExpNonPositive: "Exp", ir.Log: "Log", ir.Tanh: "Tanh", ir.Sigmoid: "Sigmoid",
	ir.Erf: "Erf", ir.Sin: "Sin", ir.Cos: "Cos", ir.Tan: "Tan", ir.Gelu: "Gelu",
	ir.Add: "Add", ir.Sub: "Sub", ir.Mul: "Mul", ir.Div: "Div", ir.Mod: "Mod", ir.Pow: "Pow",
	ir.Max: "Max", ir.MaxLoose: "Max", ir.Min: "Min", ir.Not: "Not", ir.And: "And", ir.Or: "Or", ir.Xor: "Xor",
	ir.Equal: "Equal", ir.Less: "Less", ir.LessEqual: "LessOrEqual", ir.Select: "Where",
}

// compute applies a formula of elementwise operations to values of one shape. It is given nodes of rank 0.
func (b *builder) compute(formula func(x ...*ir.Node) *ir.Node, values ...*value) *value {
	var dt dtype.DType
	return b.each(values, func(args []*tensor) *tensor {
		params, bound := make([]*ir.Node, len(args)), map[*ir.Node]*tensor{}
		for i, arg := range args {
			params[i] = ir.NewParam(values[i].dt, nil, i)
			if arg.rank() == 0 && arg.numbers != nil {
				params[i] = ir.NewConst(values[i].dt, nil, arg.numbers[0])
			}
			bound[params[i]] = arg
		}
		result := formula(params...)
		dt = result.DType
		return b.evaluate(result, bound)
	}).as(dt)
}

// binary applies one operation.
func (b *builder) binary(op ir.Op, x, y *value) *value {
	return b.compute(func(args ...*ir.Node) *ir.Node { return ir.Apply(op, args...) }, x, y)
}

// orElse returns x where wanted is true, and a number elsewhere.
func (b *builder) orElse(wanted, x *value, number float64) *value {
	return b.compute(func(args ...*ir.Node) *ir.Node {
		return ir.NewSelect(args[0], args[1], ir.Like(args[1], number))
	}, wanted, x)
}

func (b *builder) elementwise(n *ir.Node, args []*value) *value {
	return b.compute(func(x ...*ir.Node) *ir.Node {
		def := n.Def
		def.Dims, def.Varying = nil, nil
		if n.MayFail() || n.Op != ir.Select && n.Op != ir.Threefry {
			x = x[:min(len(x), 2)] // a third is only a guard
		}
		return ir.New(def, x...)
	}, args...)
}

// evaluate emits a formula, some of whose nodes are bound to tensors of any shape.
func (b *builder) evaluate(result *ir.Node, bound map[*ir.Node]*tensor) *tensor {
	isNew := func(n *ir.Node, _ []*ir.Node) bool { return bound[n] == nil }
	ir.Walk([]*ir.Node{result}, isNew, func(n *ir.Node, args []*ir.Node) {
		if lowered := lower(n); lowered != nil {
			bound[n] = b.evaluate(lowered, bound)
			return
		}
		inputs := make([]*tensor, len(args))
		for i, arg := range args {
			inputs[i] = bound[arg]
		}
		bound[n] = b.operator(n, inputs)
	})
	return bound[result]
}

// operator emits an operation that lower has left.
func (b *builder) operator(n *ir.Node, args []*tensor) *tensor {
	if n.DType.Is(dtype.Complex) {
		refuse("a Combine cannot work on %v", n.DType)
	}
	switch n.Op {
	case ir.Const, ir.Scalar:
		return b.literal(carrier(n.DType), n.Value)
	case ir.Cast:
		if n.Widens() {
			return b.convert(args[0], carrier(n.DType))
		}
		return b.cast(args[0], n.DType)
	case ir.BitCast:
		return b.bitCast(args[0], n.Arg(0).DType, n.DType)
	case ir.Select, ir.Max, ir.MaxLoose, ir.Min, ir.Floor, ir.Ceil:
		return b.inCarrier(n, args) // which need no rounding
	}
	return b.rounded(b.inCarrier(n, args), n.DType)
}

func (b *builder) inCarrier(n *ir.Node, args []*tensor) *tensor {
	x, op := args[0], operators[n.Op]
	switch n.Op {
	case ir.NotEqual:
		if x == args[1] && x.dt.Is(dtype.Float) {
			return b.apply("IsNaN", x)
		}
		return b.apply("Not", b.apply("Equal", args...))
	case ir.Max:
		if x.dt == dtype.F32 && args[1].is(0) && args[1].rank() == 0 {
			return b.apply("Relu", x)
		}
	case ir.Not, ir.And, ir.Or, ir.Xor:
		if x.dt != dtype.Bool {
			op = "Bitwise" + op
		}
	case ir.GeluTanh:
		return b.like("Gelu", args, attribute{"approximate", "tanh"})
	case ir.Rem:
		return b.emit("Mod", x.dt, broadcastSizes(args), args, attribute{"fmod", 1})
	case ir.ShiftLeft:
		return b.shift("LEFT", x, args[1])
	case ir.ShiftRightLogical:
		return b.shift("RIGHT", x, args[1])
	case ir.Div, ir.Mod:
		if x.dt.Is(dtype.Integer) {
			return b.divide(op, x, args[1])
		}
	case ir.Atan2:
		return b.atan2(x, args[1])
	}
	if op == "" {
		refuse("ONNX has no operator for %v", n.Op)
	}
	return b.apply(op, args...)
}

// divide keeps from the processor the divisors that would trap: 0, and -1 under the lowest integer.
func (b *builder) divide(op string, x, y *tensor) *tensor {
	if len(y.numbers) == 1 && y.numbers[0].Int() > 0 {
		return b.apply(op, x, y)
	}
	y = b.apply("Add", y, b.convert(b.zeroUnless(b.apply("Equal", y, b.number(y.dt, 0)), "division by zero"), y.dt))
	if x.dt.Is(dtype.Unsigned) {
		return b.apply(op, x, y)
	}
	negates := b.apply("Equal", y, b.number(y.dt, -1))
	result := b.apply(op, x, b.apply("Where", negates, b.number(y.dt, 1), y))
	return b.apply("Where", negates, b.apply("Neg", result), result)
}

// shift gives 0 for a count past the width, which ONNX leaves open.
func (b *builder) shift(direction string, x, count *tensor) *tensor {
	dt, width := x.dt, x.dt.Bits()
	if dt == dtype.U16 { // which older runtimes lack
		x, count = b.convert(x, dtype.U32), b.convert(count, dtype.U32)
	}
	args := list(x, count)
	shifted := b.emit("BitShift", x.dt, broadcastSizes(args), args, attribute{"direction", direction})
	if len(count.numbers) != 1 || count.numbers[0].Bits >= uint64(width) {
		shifted = b.apply("Where", b.apply("Less", count, b.number(x.dt, float64(width))), shifted, b.number(x.dt, 0))
	}
	return b.convert(shifted, dt)
}

func (b *builder) bitCast(x *tensor, from, to dtype.DType) *tensor {
	switch {
	case from == to:
		return x
	case from.Is(dtype.Integer) && to.Is(dtype.Integer):
		return b.rounded(x, to)
	case min(from.Bits(), to.Bits()) < 16:
		refuse("runtimes cannot read the bits of %v as %v", from, to)
	}
	b.opset = max(b.opset, bitCastOpset)
	bits := b.emit("BitCast", to, x.sizes, list(b.convert(x, from)), attribute{"to", typeNumbers[to]})
	return b.convert(bits, carrier(to))
}

// atan2 turns the angle of the first octant into the right one.
func (b *builder) atan2(y, x *tensor) *tensor {
	number := func(v float64) *tensor { return b.number(x.dt, v) }
	hasSign := func(x *tensor) *tensor {
		return b.apply("Less", b.apply("Add", x, b.apply("Div", number(1), x)), number(0))
	}
	width, height := b.apply("Abs", x), b.apply("Abs", y)
	slope := b.apply("Div", b.apply("Min", width, height), b.apply("Max", width, height))
	slope = b.apply("Where", b.apply("Equal", width, height), b.apply("Sign", width), slope)
	angle := b.convert(b.apply("Atan", b.convert(slope, dtype.F32)), x.dt)
	if x.dt == dtype.F64 { // runtimes have Atan only for F32, and a step of Newton's method doubles its digits
		sin, cos := b.apply("Sin", angle), b.apply("Cos", angle)
		miss := b.apply("Sub", b.apply("Mul", slope, cos), sin)
		angle = b.apply("Add", angle, b.apply("Div", miss, b.apply("Add", cos, b.apply("Mul", slope, sin))))
	}
	angle = b.apply("Where", b.apply("Less", width, height), b.apply("Sub", number(math.Pi/2), angle), angle)
	angle = b.apply("Where", hasSign(x), b.apply("Sub", number(math.Pi), angle), angle)
	return b.apply("Mul", angle, b.apply("Where", hasSign(y), number(-1), number(1)))
}

// lower returns an operation of rank 0 in terms of others, or nil if operator takes it.
func lower(n *ir.Node) *ir.Node {
	args := n.Args()
	if len(args) == 0 || n.Op == ir.Cast || n.Op == ir.BitCast {
		return nil
	}
	x, dt := args[0], args[len(args)-1].DType
	switch {
	case n.Op == ir.Select:
		return lowerSelect(n)
	case n.Op == ir.ReducePrecision || n.Op == ir.Threefry || n.Op == ir.StopGradient:
		return ir.Decompose(n)
	case dt == dtype.Bool:
		return lowerBool(n)
	case dt.Is(dtype.Integer):
		return lowerInteger(n)
	case dt != dt.Accumulator() && (operators[n.Op] == "" || n.Op == ir.Mod) && !n.Op.Compares():
		def, wide := n.Def, slices.Clone(args)
		def.DType = dtype.F32
		for i, arg := range args {
			wide[i] = ir.Widen(arg)
		}
		return ir.NewCast(ir.New(def, wide...), dt) // which rounds once
	}
	switch n.Op {
	case ir.Trunc:
		return lowering.Trunc(n)
	case ir.FloorDiv:
		return lowering.FloorDiv(n)
	case ir.Mod:
		return lowering.Mod(n)
	case ir.Silu, ir.GeluSlope:
		return ir.Decompose(n)
	case ir.Sign:
		return lowerSign(x)
	case ir.Log1p:
		return lowerLog1p(x)
	case ir.Expm1:
		return lowerExpm1(x)
	}
	if dt != dtype.F64 {
		return nil
	}
	switch n.Op { // runtimes have these only for F32
	case ir.Erf:
		return lowering.Erf(n)
	case ir.Gelu, ir.GeluTanh:
		return ir.Decompose(n)
	case ir.Tan:
		return ir.Apply(ir.Div, ir.Apply(ir.Sin, x), ir.Apply(ir.Cos, x))
	}
	return nil
}

func lowerSelect(n *ir.Node) *ir.Node {
	if n.DType != dtype.Bool {
		return nil
	}
	return ir.Apply(ir.Or, ir.Apply(ir.And, n.Arg(0), n.Arg(1)), ir.Apply(ir.And, ir.Apply(ir.Not, n.Arg(0)), n.Arg(2)))
}

func lowerBool(n *ir.Node) *ir.Node {
	switch n.Op {
	case ir.Max:
		return ir.Apply(ir.Or, n.Args()...)
	case ir.Min:
		return ir.Apply(ir.And, n.Args()...)
	case ir.Less:
		return ir.Apply(ir.And, ir.Apply(ir.Not, n.Arg(0)), n.Arg(1))
	case ir.LessEqual:
		return ir.Apply(ir.Or, ir.Apply(ir.Not, n.Arg(0)), n.Arg(1))
	}
	return nil
}

// lowerSign keeps NaN, which runtimes differ on.
func lowerSign(x *ir.Node) *ir.Node {
	below := ir.NewSelect(ir.ApplyConst(ir.Less, x, 0), ir.Like(x, -1), x)
	return ir.NewSelect(ir.Apply(ir.Less, ir.Like(x, 0), x), ir.Like(x, 1), below)
}

// nearZero returns, where x is small, x times a quotient in which the rounding of u cancels. Elsewhere it is far.
func nearZero(x, u, quotient, far *ir.Node) *ir.Node {
	near := ir.NewSelect(ir.ApplyConst(ir.Equal, u, 1), x, ir.Apply(ir.Mul, x, quotient))
	return ir.NewSelect(ir.ApplyConst(ir.Less, ir.Apply(ir.Abs, x), 0.5), near, far)
}

func lowerLog1p(x *ir.Node) *ir.Node {
	u := ir.ApplyConst(ir.Add, x, 1)
	log := ir.Apply(ir.Log, u)
	return nearZero(x, u, ir.Apply(ir.Div, log, ir.ApplyConst(ir.Sub, u, 1)), log)
}

func lowerExpm1(x *ir.Node) *ir.Node {
	u := ir.Apply(ir.Exp, x)
	excess := ir.ApplyConst(ir.Sub, u, 1)
	return nearZero(x, u, ir.Apply(ir.Div, excess, ir.Apply(ir.Log, u)), excess)
}
