package arm64

import "golang.org/x/sys/cpu"

// Extensions are the optional parts of NEON that kernels can use.
type Extensions struct{ DotProd, I8MM, BF16 bool }

// Present returns the extensions of this processor.
func Present() Extensions {
	return Extensions{DotProd: cpu.ARM64.HasASIMDDP, I8MM: cpu.ARM64.HasI8MM, BF16: cpu.ARM64.HasASIMD && hasBF16()}
}
