package main

import (
	"slices"
	"strings"

	"golang.org/x/sys/cpu"

	"github.com/tenon-ml/tenon"
)

// rounded sets Tenon at a lower precision against the peers at theirs. Its results are checked against F32.
func rounded(w workload, to tenon.DType) workload {
	w.precision, w.leastCosine, w.apart = to, leastRoundedCosine, true
	switch {
	case to == tenon.I8:
		w.program += "-i8"
		if !hasByteProducts() {
			w.note = "this processor has no dot product of bytes (VNNI or Arm's), so INT8 gains little"
		}
	case hasBF16Products():
		w.program += "-bf16"
	default:
		// Tenon then rounds nothing, and the peers' emulated BF16 is slower than their F32.
		w.note = "this processor has no BF16 instructions, so every contender computes in F32"
	}
	return w
}

func hasByteProducts() bool {
	return cpu.X86.HasAVX512VNNI || cpu.X86.HasAVXVNNI || cpu.ARM64.HasASIMDDP
}

// Package cpu does not know Arm's.
func hasBF16Products() bool {
	return cpu.X86.HasAVX512BF16 || slices.Contains(strings.Fields(procField("/proc/cpuinfo", "Features")), "bf16")
}
