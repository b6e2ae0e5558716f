package arm64

import (
	"golang.org/x/sys/cpu"

	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// Extensions are the optional parts of NEON that kernels can use.
type Extensions struct{ DotProd, I8MM, BF16 bool }

// Present returns the extensions of this processor.
func Present() Extensions {
	return Extensions{DotProd: cpu.ARM64.HasASIMDDP, I8MM: cpu.ARM64.HasI8MM, BF16: cpu.ARM64.HasASIMD && hasBF16()}
}

func (e Extensions) dotProducts() (set vm.DotProducts) {
	if e.I8MM {
		set = vm.U8I8Quads
	} else if e.DotProd {
		set = vm.I8Quads
	}
	if e.BF16 {
		set |= vm.BF16Pairs
	}
	return set
}
