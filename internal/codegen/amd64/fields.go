package amd64

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/regalloc"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// onFields returns the forms for fields of 8 and of 16 bits.
func onFields(name, ofBytes, ofShorts string) pair {
	return pair{define(name+"b", "66 rvm disp8*V "+ofBytes), define(name+"w", "66 rvm disp8*V "+ofShorts)}
}

var (
	fieldForms = [...]pair{
		vm.Add: {define("vpaddb", "66 0F 0xFC rvm commutes disp8*V"), byteForms[vm.AddShorts]},
		vm.Sub: onFields("vpsub", "0F 0xF8", "0F 0xF9"),
		vm.Mul: {nil, define("vpmullw", "66 0F 0xD5 rvm commutes disp8*V")},
		vm.Max: onFields("vpmaxs", "0F38 0x3C commutes", "0F 0xEE commutes"),
		vm.Min: onFields("vpmins", "0F38 0x38 commutes", "0F 0xEA commutes"),
	}
	unsignedFieldForms = [len(fieldForms)]pair{
		vm.Max: onFields("vpmaxu", "0F 0xDE commutes", "0F38 0x3E commutes"),
		vm.Min: onFields("vpminu", "0F 0xDA commutes", "0F38 0x3A commutes"),
	}
)

func (t *target) ApplyToFields(op vm.Op, field dtype.DType, dst, a, b reg) {
	f := unsignedFieldForms[op][field.Size()-1]
	if f == nil || field.Is(dtype.Signed) {
		f = fieldForms[op][field.Size()-1]
	}
	t.emit(f, t.machine.VectorBytes, dst, a, b)
}

func (t *target) LoadBytes(dst reg, a vm.Address, bytes int) {
	switch {
	case bytes == t.machine.VectorBytes:
		t.emitAt(newInstr(vmovups, bytes, dst), a)
	case t.evex:
		masked := newInstr(vmovdqu8, registerWidth(bytes), dst)
		masked.Uses[regalloc.Predicate] = t.FirstLanes(bytes, 1)
		t.emitAt(masked, a)
	default:
		t.Move(dst, t.assembleFrom(bytes, contiguous(a, bytes)))
	}
}

func (t *target) StoreBytes(src reg, a vm.Address, bytes int) {
	switch {
	case bytes == registerWidth(bytes) && t.streams:
		t.emitAt(newInstr(vmovntps, bytes, 0, src), a)
	case bytes == registerWidth(bytes):
		t.emitAt(newInstr(vmovupsStore, bytes, 0, src), a)
	case t.evex && bytes&(bytes-1) != 0:
		masked := newInstr(vmovdqu8To, registerWidth(bytes), 0, src)
		masked.Uses[regalloc.Predicate] = t.FirstLanes(bytes, 1)
		t.emitAt(masked, a)
	default:
		t.disperse(src, bytes, contiguous(a, bytes))
	}
}
