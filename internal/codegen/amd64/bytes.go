package amd64

import "github.com/tenon-ml/tenon/internal/codegen/vm"

// ExtendedAVX512 returns AVX512 with some of its optional parts.
func ExtendedAVX512(vnni, bf16 bool) *vm.Machine {
	machine := newMachine("avx512", 64, 32)
	if vnni {
		machine.DotProducts |= vm.U8I8Quads
	}
	if bf16 {
		machine.DotProducts |= vm.BF16Pairs
	}
	return machine
}

// ExtendedAVX2 returns AVX2, with AVX-VNNI if that is set. It has VNNI's instructions in the VEX encoding.
func ExtendedAVX2(vnni bool) *vm.Machine {
	machine := newMachine("avx2", 32, 16)
	if vnni {
		machine.DotProducts |= vm.U8I8Quads
	}
	return machine
}

var byteForms = [...]*form{
	vm.AddShortPairs: define("vpdpwssd", "66 0F38 0x52 r+=vm disp8*V"),
	vm.DotQuads:      define("vpdpbusd", "66 0F38 0x50 r+=vm disp8*V"),
	vm.DotBytePairs:  define("vpmaddubsw", "66 0F38 0x04 rvm disp8*V"),
	vm.DotBF16Pairs:  define("vdpbf16ps", "F3 0F38 0x52 r+=vm disp8*V"),
	vm.AddShorts:     define("vpaddw", "66 0F 0xFD rvm commutes disp8*V"),
	vm.DotShortPairs: define("vpmaddwd", "66 0F 0xF5 rvm commutes disp8*V"),
	vm.LookUpBytes:   vpshufb,

	vm.PackShorts:         define("vpackssdw", "66 0F 0x6B rvm disp8*V"),
	vm.PackUnsignedShorts: define("vpackusdw", "66 0F38 0x2B rvm disp8*V"),
	vm.PackBytes:          define("vpacksswb", "66 0F 0x63 rvm disp8*V"),
	vm.PackUnsignedBytes:  define("vpackuswb", "66 0F 0x67 rvm disp8*V"),
}

func (t *target) ApplyToBytes(op vm.ByteOp, dst, a, b reg) {
	if f := byteForms[op]; f.layout == accumulates {
		t.emit(f, t.lanes*4, dst, dst, a, b)
	} else {
		t.emit(f, t.lanes*4, dst, a, b)
	}
}
