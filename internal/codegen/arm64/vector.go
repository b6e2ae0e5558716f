package arm64

import (
	"encoding/binary"
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// The operations that are one instruction. A comparison's takes its operands the other way round.
var (
	floatForms = map[vm.Op]pair{
		vm.Add: fadd, vm.Sub: fsub, vm.Mul: fmul, vm.Div: fdiv, vm.Sqrt: fsqrt,
		vm.Round: frintn, vm.Floor: frintm, vm.Ceil: frintp, vm.Trunc: frintz,
		vm.Equal: fcmeq, vm.Less: fcmgt, vm.LessEqual: fcmge,
	}
	signedForms = map[vm.Op]pair{
		vm.Add: add, vm.Sub: sub, vm.Mul: mul, vm.Max: smax, vm.Min: smin, vm.Equal: cmeq, vm.Less: cmgt,
	}
	unsignedForms = map[vm.Op]pair{vm.Add: add, vm.Sub: sub, vm.Mul: mul, vm.Max: umax, vm.Min: umin, vm.Equal: cmeq}
	logicForms    = map[vm.Op]*form{vm.And: and, vm.Or: orr, vm.Xor: eor}
	formsByKind   = map[dtype.Kind]map[vm.Op]pair{
		dtype.Float: floatForms, dtype.Signed: signedForms, dtype.Unsigned: unsignedForms,
	}
)

func (t *target) Apply(op vm.Op, lane dtype.DType, dst reg, args [3]reg) {
	x, y, z := args[0], args[1], args[2]
	if op == vm.Less || op == vm.LessEqual {
		x, y = y, x
	}
	switch f := formsByKind[lane.Kind()][op].of(lane.Size()); {
	case f != nil:
		t.emit(f, dst, x, y)
	case logicForms[op] != nil:
		t.emit(logicForms[op], dst, x, y)
	case op == vm.Select:
		t.emit(bsl, dst, x, y, z)
	case lane.Is(dtype.Float):
		t.applyToFloats(op, lane, dst, x, y, z)
	case op == vm.ShiftLeft || op == vm.ShiftRight && lane != dtype.I64:
		t.shift(op, lane, dst, x, y)
	case op == vm.MulHalves:
		t.emit(umull, dst, t.emit(xtn[4], t.vector(), x), t.emit(xtn[4], t.vector(), y))
	default:
		panic(unsupported("operation %d for %v", op, lane))
	}
}

func (t *target) applyToFloats(op vm.Op, lane dtype.DType, dst, x, y, z reg) {
	switch size := lane.Size(); op {
	case vm.MulAdd:
		t.accumulate(fmla.of(size), dst, z, x, y)
	case vm.NegMulAdd:
		t.accumulate(fmls.of(size), dst, z, x, y)
	case vm.MulSub:
		t.accumulate(fmla.of(size), dst, t.emit(fneg.of(size), t.vector(), z), x, y)
	case vm.Max, vm.Min:
		t.extreme(op, size, dst, x, y)
	case vm.NotEqual:
		t.emit(mvn, dst, t.emit(fcmeq.of(size), t.vector(), x, y))
	case vm.RoundF16:
		t.widen(dst, t.narrow(x, dtype.F16), dtype.F16)
	default:
		panic(unsupported("operation %d for %v", op, lane))
	}
}

// extreme compares and selects, since FMAX and FMIN differ from that when x is NaN or both are zeros.
func (t *target) extreme(op vm.Op, size int, dst, x, y reg) {
	direct, greater, lesser := fmax, x, y
	if op == vm.Min {
		direct, greater, lesser = fmin, y, x
	}
	bits, known := t.everyLane(x, size)
	bound := math.Float64frombits(bits)
	if size == 4 {
		bound = float64(math.Float32frombits(uint32(bits)))
	}
	if known && math.Abs(bound) > 0 {
		t.emit(direct.of(size), dst, x, y)
	} else {
		t.emit(bsl, dst, t.emit(fcmgt.of(size), t.vector(), greater, lesser), x, y)
	}
}

func (t *target) shift(op vm.Op, lane dtype.DType, dst, x, counts reg) {
	size, width := lane.Size(), uint64(lane.Bits())
	byConstant, byLanes := shl, ushl
	if op == vm.ShiftRight {
		byConstant = ushr
		if lane.Is(dtype.Signed) {
			byConstant, byLanes = sshr, sshl
		}
	}
	if count, known := t.everyLane(counts, size); known && count == 0 {
		t.Move(dst, x)
		return
	} else if known && count < width {
		t.emitImmediate(byConstant.of(size), int(count), dst, x)
		return
	}
	// The processor reads only a count's lowest byte, and shifts right if that is negative.
	limit, bounded := t.Constant(binary.LittleEndian.AppendUint64(nil, width)[:size]), t.vector()
	if size == 4 {
		t.emit(umin.of(size), bounded, counts, limit)
	} else {
		t.emit(bsl, bounded, t.emit(cmhi.of(size), t.vector(), limit, counts), counts, limit)
	}
	if op == vm.ShiftRight {
		bounded = t.emit(neg.of(size), t.vector(), bounded)
	}
	t.emit(byLanes.of(size), dst, x, bounded)
}

func (t *target) RotateLeft(dst, src reg, bits int) {
	rotated := t.emitImmediate(shl.of(4), bits, t.vector(), src)
	t.Move(dst, t.emitImmediate(sri, 32-bits, rotated, rotated, src))
}

func (t *target) ApplyToMasks(op vm.Op, _ int, dst, a, b reg) {
	t.Apply(op, dtype.U32, dst, [3]reg{a, b})
}

func (t *target) ResizeMask(dst reg, laneBytes int, src reg) {
	if laneBytes == 8 {
		t.emit(sxtl[4], dst, src)
	} else {
		t.emit(xtn[4], dst, src)
	}
}

var conversions = map[[2]dtype.DType][]*form{
	{dtype.I32, dtype.F32}: {scvtf.of(4)}, {dtype.F32, dtype.I32}: {fcvtzs.of(4)},
	{dtype.I32, dtype.F64}: {sxtl[4], scvtf.of(8)}, {dtype.F64, dtype.I32}: {fcvtzs.of(8), xtn[4]},
	{dtype.F32, dtype.F64}: {fcvtl[4]}, {dtype.F64, dtype.F32}: {fcvtn[4]},
	{dtype.I32, dtype.I64}: {sxtl[4]}, {dtype.U32, dtype.U64}: {uxtl[4]},
	{dtype.I64, dtype.I32}: {xtn[4]},
}

func (t *target) Convert(dst reg, to dtype.DType, src reg, from dtype.DType) {
	steps, ok := conversions[[2]dtype.DType{from, to}]
	if !ok {
		panic(unsupported("conversion from %v to %v", from, to))
	}
	t.Move(dst, t.chain(src, steps))
}

// chain applies one instruction after another.
func (t *target) chain(src reg, steps []*form) reg {
	for _, f := range steps {
		src = t.emit(f, t.vector(), src)
	}
	return src
}

// The steps between 32-bit lanes and elements of a narrower type that lie side by side.
var (
	widenings = map[dtype.DType][]*form{
		dtype.I8: {sxtl[1], sxtl[2]}, dtype.U8: {uxtl[1], uxtl[2]}, dtype.I16: {sxtl[2]}, dtype.U16: {uxtl[2]},
		dtype.F16: {fcvtl[2]},
	}
	narrowings = map[dtype.DType][]*form{
		dtype.I8: {xtn[2], xtn[1]}, dtype.U8: {xtn[2], xtn[1]}, dtype.I16: {xtn[2]}, dtype.U16: {xtn[2]},
		dtype.F16: {fcvtn[2]},
	}
)

func (t *target) widen(dst, packed reg, stored dtype.DType) {
	t.Move(dst, t.chain(packed, widenings[stored]))
}

func (t *target) narrow(src reg, stored dtype.DType) reg { return t.chain(src, narrowings[stored]) }

func (t *target) Splat(dst reg, lane dtype.DType, scalar reg) {
	t.emit(dup.of(lane.Size()), dst, scalar)
}
