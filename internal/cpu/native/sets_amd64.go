package native

import (
	"golang.org/x/sys/cpu"

	"github.com/tenon-ml/tenon/internal/codegen/amd64"
)

var instructionSets = []instructionSet{
	{
		amd64.ExtendedAVX512(cpu.X86.HasAVX512VNNI, cpu.X86.HasAVX512BF16), amd64.AVX512, "AVX-512",
		cpu.X86.HasAVX512F && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ,
	},
	{amd64.ExtendedAVX2(cpu.X86.HasAVXVNNI), amd64.AVX2, "AVX2 with FMA", cpu.X86.HasAVX2 && cpu.X86.HasFMA},
}
