package arm64

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// onFields returns the forms for fields of 8 and of 16 bits.
func onFields(word uint32, name string) pair {
	const halfwords = 1 << 22
	return pair{bitwise(word, name), define(word|halfwords, name+" v{d}.8h, v{n}.8h, v{m}.8h")}
}

var (
	fieldForms = [...]pair{
		vm.Add: {bitwise(0x4E208400, "add"), addShorts},
		vm.Sub: onFields(0x6E208400, "sub"),
		vm.Mul: onFields(0x4E209C00, "mul"),
		vm.Max: onFields(0x4E206400, "smax"),
		vm.Min: onFields(0x4E206C00, "smin"),
	}
	unsignedFieldForms = [len(fieldForms)]pair{
		vm.Max: onFields(0x6E206400, "umax"),
		vm.Min: onFields(0x6E206C00, "umin"),
	}
)

func (t *target) ApplyToFields(op vm.Op, field dtype.DType, dst, a, b reg) {
	f := unsignedFieldForms[op][field.Size()-1]
	if f == nil || field.Is(dtype.Signed) {
		f = fieldForms[op][field.Size()-1]
	}
	t.emit(f, dst, a, b)
}

func (t *target) LoadBytes(dst reg, a vm.Address, bytes int) {
	t.load(dst, dtype.U32, contiguous(a, bytes))
}

func (t *target) StoreBytes(src reg, a vm.Address, bytes int) {
	t.store(src, dtype.U32, contiguous(a, bytes))
}
