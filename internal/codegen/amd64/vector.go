package amd64

import (
	"bytes"
	"fmt"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/regalloc"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// lowering is the one instruction that carries out an operation.
type lowering struct {
	forms     pair
	immediate int
}

const quietly = 8 // among the rounding modes: raise no exception

var (
	floatLowerings = [...]lowering{
		vm.Add: {vadd, 0}, vm.Sub: {vsub, 0}, vm.Mul: {vmul, 0}, vm.Div: {vdiv, 0}, vm.Sqrt: {vsqrt, 0},
		vm.MulAdd: {vfmadd, 0}, vm.NegMulAdd: {vfnmadd, 0}, vm.MulSub: {vfmsub, 0},
		vm.Max: {vmax, 0}, vm.Min: {vmin, 0},
		vm.Round: {vround, quietly}, vm.Floor: {vround, quietly + 1},
		vm.Ceil: {vround, quietly + 2}, vm.Trunc: {vround, quietly + 3},
		vm.And: {vand, 0}, vm.Or: {vor, 0}, vm.Xor: {vxor, 0},
		vm.Equal: {vcmp, 0}, vm.Less: {vcmp, 1}, vm.LessEqual: {vcmp, 2}, vm.NotEqual: {vcmp, 4},
	}
	signedForms = [...]pair{
		vm.Add: vpadd, vm.Sub: vpsub, vm.Mul: {vpmulld}, vm.MulHalves: {nil, vpmuludq},
		vm.Max: {vpmaxsd}, vm.Min: {vpminsd},
		vm.And: vand, vm.Or: vor, vm.Xor: vxor, vm.ShiftLeft: vpsllv, vm.ShiftRight: {vpsravd}, vm.Equal: vpcmpeq,
	}
	unsignedForms = map[vm.Op]pair{vm.Max: {vpmaxud}, vm.Min: {vpminud}, vm.ShiftRight: vpsrlv}
	maskForms     = [...]*form{vm.And: kandw, vm.Or: korw, vm.Xor: kxorw}
)

func (t *target) Apply(op vm.Op, lane dtype.DType, dst reg, args [3]reg) {
	size := lane.Size()
	width := t.lanes * size
	switch {
	case op == vm.Select && t.evex:
		t.emit(vblendm.of(size), width, dst, args[2], args[1], 0, args[0])
	case op == vm.Select:
		t.emit(vblendv, width, dst, args[2], args[1], args[0])
	case op == vm.RoundF16:
		t.emit(vcvtph2ps, width, dst, t.narrow(args[0], dtype.F16))
	case lane.Is(dtype.Float):
		t.emitImmediate(floatLowerings[op].forms.of(size), width, floatLowerings[op].immediate, dst, args[:]...)
	case op == vm.Less:
		t.emit(vpcmpgt.of(size), width, dst, args[1], args[0])
	default:
		forms, differs := unsignedForms[op]
		if !differs || lane.Is(dtype.Signed) {
			forms = signedForms[op]
		}
		t.emit(forms.of(size), width, dst, args[:]...)
	}
}

func (t *target) RotateLeft(dst, src reg, bits int) {
	by := func(f *form, dst reg, count int) reg {
		return t.emit(f, t.lanes*4, dst, src, t.Constant(bytes.Repeat([]byte{byte(count), 0, 0, 0}, t.lanes)))
	}
	if t.evex {
		by(vprolvd, dst, bits)
	} else {
		t.emit(vor.of(4), t.lanes*4, dst, by(vpsllv.of(4), t.vector(), bits), by(vpsrlv.of(4), t.vector(), 32-bits))
	}
}

func (t *target) ApplyToMasks(op vm.Op, laneBytes int, dst, a, b reg) {
	if t.evex {
		t.emit(maskForms[op], 32, dst, a, b) // these set VEX.L
	} else {
		t.emit(signedForms[op][0], t.lanes*laneBytes, dst, a, b)
	}
}

func (t *target) ResizeMask(dst reg, laneBytes int, src reg) {
	switch {
	case t.evex:
		t.Move(dst, src)
	case laneBytes == 8:
		t.Convert(dst, dtype.I64, src, dtype.I32)
	default:
		t.Convert(dst, dtype.I32, src, dtype.I64)
	}
}

var conversions = map[[2]dtype.DType]*form{
	{dtype.I32, dtype.F32}: vcvtdq2ps, {dtype.F32, dtype.I32}: vcvttps2dq,
	{dtype.I32, dtype.F64}: vcvtdq2pd, {dtype.F64, dtype.I32}: vcvttpd2dq,
	{dtype.F32, dtype.F64}: vcvtps2pd, {dtype.F64, dtype.F32}: vcvtpd2ps,
	{dtype.I32, dtype.I64}: vpmovsxdq, {dtype.U32, dtype.U64}: vpmovzxdq,
	{dtype.I64, dtype.I32}: vpmovqd,
}

func (t *target) Convert(dst reg, to dtype.DType, src reg, from dtype.DType) {
	switch f := conversions[[2]dtype.DType{from, to}]; {
	case f == nil:
		panic(fmt.Sprintf("no conversion from %v to %v", from, to))
	case f == vpmovqd && !t.evex:
		const evenLanes = 0b10_00_10_00
		t.emitImmediate(vshufps, 16, evenLanes, dst, src, t.piece(src, 1))
	default:
		t.emit(f, t.lanes*max(from.Size(), to.Size()), dst, src)
	}
}

func (t *target) Swap(dst reg, lane dtype.DType, src reg, groupBytes int) {
	const neighbours, halves = 0b10_11_00_01, 0b01_00_11_10
	switch width := t.lanes * lane.Size(); {
	case groupBytes == 4:
		t.emitImmediate(vpshufd, width, neighbours, dst, src)
	case groupBytes == 8:
		t.emitImmediate(vpshufd, width, halves, dst, src)
	case !t.evex:
		t.emitImmediate(vperm2f128, width, 1, dst, src, src)
	case width == 32:
		t.emitImmediate(vshuff32x4, width, 1, dst, src, src)
	case groupBytes == 16:
		t.emitImmediate(vshuff32x4, width, neighbours, dst, src, src)
	default:
		t.emitImmediate(vshuff32x4, width, halves, dst, src, src)
	}
}

func (t *target) Splat(dst reg, lane dtype.DType, scalar reg) {
	t.emit(vbroadcast[lane.Size()], t.lanes*lane.Size(), dst, t.emit(vmovq, 16, t.New(regalloc.Vector, 1), scalar))
}

// pieceBytes is the part of a vector that single elements can be moved into and out of.
const pieceBytes = 16

// piece returns one piece of a vector at the start of a register.
func (t *target) piece(src reg, number int) reg {
	if number == 0 {
		return src
	}
	return t.emitImmediate(vextract16, t.machine.VectorBytes, number, t.vector(), src)
}

// narrow packs 32-bit lanes side by side as a stored type.
func (t *target) narrow(src reg, stored dtype.DType) reg {
	size, width := stored.Size(), t.lanes*4
	switch {
	case size >= 4:
		return src
	case stored == dtype.F16:
		return t.emit(vcvtps2ph, width, t.vector(), src)
	case t.evex && size == 1:
		return t.emit(vpmovdb, width, t.vector(), src)
	case t.evex:
		return t.emit(vpmovdw, width, t.vector(), src)
	}
	var order [2 * pieceBytes]byte
	for i := range 4 * size {
		order[i] = byte(i/size*4 + i%size)
		order[pieceBytes+i] = order[i]
	}
	packed := t.emit(vpshufb, width, t.vector(), src, t.Constant(order[:]))
	if width == pieceBytes {
		return packed
	}
	return t.emit(vunpckl.of(4*size), pieceBytes, t.vector(), packed, t.piece(packed, 1))
}

var widenings = map[dtype.DType]*form{
	dtype.I8: vpmovsxbd, dtype.U8: vpmovzxbd, dtype.I16: vpmovsxwd, dtype.U16: vpmovzxwd, dtype.F16: vcvtph2ps,
}

// widen is the inverse of narrow.
func (t *target) widen(dst, packed reg, stored dtype.DType) {
	if stored.Size() >= 4 {
		t.Move(dst, packed)
	} else {
		t.emit(widenings[stored], t.lanes*4, dst, packed)
	}
}
