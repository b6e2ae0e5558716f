package amd64

import (
	"encoding/hex"
	"testing"
)

func at(base, index, scale int, disp int32) operands {
	return operands{rm: inMemory, base: base, index: index, scale: scale, disp: disp, width: 64}
}

// addressings has the cases in which ModRM and SIB are irregular.
var addressings = []struct {
	form      *form
	operands  operands
	hex, text string
}{
	{movLoad, at(0, none, 0, 0), "488b00", "mov rax,QWORD PTR [rax]"},
	{movLoad, at(4, none, 0, 0), "488b0424", "mov rax,QWORD PTR [rsp]"},
	{movLoad, at(12, none, 0, 0), "498b0424", "mov rax,QWORD PTR [r12]"},
	{movLoad, at(5, none, 0, 0), "488b4500", "mov rax,QWORD PTR [rbp+0x0]"},
	{movLoad, at(13, none, 0, 0), "498b4500", "mov rax,QWORD PTR [r13+0x0]"},
	{movLoad, at(3, 12, 8, -128), "4a8b44e380", "mov rax,QWORD PTR [rbx+r12*8-0x80]"},
	{movLoad, at(3, 1, 1, 128), "488b840b80000000", "mov rax,QWORD PTR [rbx+rcx*1+0x80]"},
	{movLoad, at(codeRelative, none, 0, 8), "488b0508000000", "mov rax,QWORD PTR [rip+0x8]"},
	{vmovups, at(0, none, 0, 127*64), "62f17c4810407f", "vmovups zmm0,ZMMWORD PTR [rax+0x1fc0]"},
	{vmovups, at(0, none, 0, -128*64), "62f17c48104080", "vmovups zmm0,ZMMWORD PTR [rax-0x2000]"},
	{vmovups, at(0, none, 0, 128*64), "62f17c48108000200000", "vmovups zmm0,ZMMWORD PTR [rax+0x2000]"},
	{vmovups, at(0, none, 0, 4), "62f17c48108004000000", "vmovups zmm0,ZMMWORD PTR [rax+0x4]"},
	{vbroadcast[4], at(0, none, 0, 4), "62f27d48184001", "vbroadcastss zmm0,DWORD PTR [rax+0x4]"},
}

func TestAddressing(t *testing.T) {
	for _, c := range addressings {
		if code, _ := encode(nil, c.form, c.form.opcode, true, &c.operands); hex.EncodeToString(code) != c.hex {
			t.Errorf("%s: got %x, want %s", c.text, code, c.hex)
		}
	}
}
