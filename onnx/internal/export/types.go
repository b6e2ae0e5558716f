package export

import (
	"errors"
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
)

// typeNumbers has ONNX's number for each type that runtimes take.
var typeNumbers = map[dtype.DType]int{
	dtype.F32: 1, dtype.U8: 2, dtype.I8: 3, dtype.U16: 4, dtype.I16: 5, dtype.I32: 6, dtype.I64: 7,
	dtype.Bool: 9, dtype.F16: 10, dtype.F64: 11, dtype.U32: 12, dtype.U64: 13, dtype.BF16: 16,
	dtype.F8E4M3FN: 17, dtype.F8E4M3FNUZ: 18, dtype.F8E5M2: 19, dtype.F8E5M2FNUZ: 20, dtype.U4: 21, dtype.I4: 22,
}

// refuse stops the export.
func refuse(format string, args ...any) {
	fault.Raise(errors.ErrUnsupported, "cannot be exported to ONNX: "+format, args...)
}

// requireType refuses a type that a file cannot have, and raises the opset for one that needs it.
func (b *builder) requireType(dt dtype.DType) {
	switch {
	case dt.Is(dtype.Complex):
		refuse("ONNX's operators take no %v; pass the real and imaginary parts", dt)
	case typeNumbers[dt] == 0:
		refuse("ONNX has no type %v", dt)
	case dt.Bits() == 4:
		b.opset = max(b.opset, fourBitOpset)
	}
}

// carrier returns the type in which values of dt pass between operators, since few take the narrow ones.
func carrier(dt dtype.DType) dtype.DType {
	switch dt {
	case dtype.I4:
		return dtype.I8
	case dtype.U4:
		return dtype.U8
	}
	return dt.Accumulator()
}

// kernelTypes lists the types that ONNX Runtime's CPU provider has, for the operators where some are missing.
// Each list is in the order in which its types are tried as stand-ins.
var kernelTypes = map[string][]dtype.DType{
	"Neg":    {dtype.I8, dtype.I16, dtype.I32, dtype.I64, dtype.F32, dtype.F64},
	"Where":  {dtype.U8, dtype.I32, dtype.I64, dtype.F32, dtype.F64},
	"Max":    {dtype.U8, dtype.I32, dtype.U32, dtype.I64, dtype.U64, dtype.F32, dtype.F64},
	"Min":    {dtype.U8, dtype.I32, dtype.U32, dtype.I64, dtype.U64, dtype.F32, dtype.F64},
	"CumSum": sumTypes,
	"MatMul": sumTypes,
	"TopK":   sumTypes,

	"ReduceSum": sumTypes,
	"ReduceMax": sumTypes,
	"ReduceMin": sumTypes,
}

var sumTypes = []dtype.DType{dtype.I32, dtype.I64, dtype.F32, dtype.F64}

// kernelType returns the type in which op works on dt. U64 may become I64, which keeps its bits but not its order.
func kernelType(op string, dt dtype.DType) dtype.DType {
	types, limited := kernelTypes[op]
	if !limited || slices.Contains(types, dt) {
		return dt
	}
	for _, wide := range types {
		if dt == dtype.Bool || dt.WidensTo(wide) {
			return wide
		}
	}
	return dtype.I64
}

// convert is ONNX's Cast.
func (b *builder) convert(x *tensor, dt dtype.DType) *tensor {
	if x.dt == dt {
		return x
	}
	b.requireType(x.dt)
	b.requireType(dt)
	if x.madeBy("Cast") && x.node.inputs[0].dt == dt && (dt == dtype.Bool || dt.WidensTo(x.dt)) {
		return x.node.inputs[0]
	}
	attributes := []attribute{{"to", typeNumbers[dt]}}
	if dt.Is(dtype.Float) && dt.Bits() == 8 {
		attributes = append(attributes, attribute{"saturate", 0})
	}
	return b.emit("Cast", dt, x.sizes, list(x), attributes...)
}

// rounded returns x as a value of dt, in the carrier.
func (b *builder) rounded(x *tensor, dt dtype.DType) *tensor {
	if dt == dtype.F8E5M2 { // ONNX Runtime gives NaN for the least numbers that overflow
		const overflows = 61440
		x = b.convert(x, dtype.F32)
		fits := b.apply("Less", b.apply("Abs", x), b.number(x.dt, overflows))
		x = b.apply("Mul", x, b.apply("Where", fits, b.number(x.dt, 1), b.number(x.dt, math.Inf(1))))
	}
	if dt.Bits() != 4 {
		return b.convert(b.convert(x, dt), carrier(dt))
	}
	x = b.convert(x, carrier(dt))
	x = b.apply("BitwiseAnd", x, b.number(x.dt, 0xF))
	if dt == dtype.U4 {
		return x
	}
	sign := b.number(x.dt, 8)
	return b.apply("Sub", b.apply("BitwiseXor", x, sign), sign)
}

// cast is Tenon's Cast, which saturates a float that becomes an integer and makes NaN 0. ONNX leaves those open.
func (b *builder) cast(x *tensor, dt dtype.DType) *tensor {
	if !x.dt.Is(dtype.Float) || !dt.Is(dtype.Integer) {
		return b.rounded(x, dt)
	}
	past := math.Ldexp(1, dt.Bits()) + float64(dt.Lowest())
	tooLarge := b.apply("GreaterOrEqual", x, b.number(x.dt, past))
	inRange := b.apply("Max", x, b.number(x.dt, float64(dt.Lowest())))
	inRange = b.apply("Where", b.apply("Or", tooLarge, b.apply("IsNaN", x)), b.number(x.dt, 0), inRange)
	highest := b.literal(carrier(dt), dtype.Literal{Bits: dt.Highest()})
	return b.apply("Where", tooLarge, highest, b.convert(inRange, carrier(dt)))
}

// flipped maps U64 to the I64 that has the same order, or back.
func (b *builder) flipped(x *tensor, to dtype.DType) *tensor {
	top := b.literal(dtype.I64, dtype.Int(math.MinInt64))
	return b.convert(b.apply("BitwiseXor", b.convert(x, dtype.I64), top), to)
}

var predicates = []string{"Equal", "Less", "LessOrEqual", "GreaterOrEqual", "IsNaN"}

// apply emits an elementwise operator, in a type that runtimes have for it.
func (b *builder) apply(op string, args ...*tensor) *tensor {
	dt := args[len(args)-1].dt
	working := kernelType(op, dt)
	inputs := slices.Clone(args)
	for i, arg := range args {
		if op != "Where" || i > 0 {
			inputs[i] = b.convert(arg, working)
		}
	}
	if slices.Contains(predicates, op) {
		return b.emit(op, dtype.Bool, broadcastSizes(args), inputs)
	}
	return b.convert(b.emit(op, working, broadcastSizes(args), inputs), dt)
}

func broadcastSizes(args []*tensor) (sizes []size) {
	for _, arg := range args {
		for len(sizes) < arg.rank() {
			sizes = slices.Insert(sizes, 0, one)
		}
		for axis, s := range arg.sizes {
			if s != one {
				sizes[len(sizes)-arg.rank()+axis] = s
			}
		}
	}
	return sizes
}
