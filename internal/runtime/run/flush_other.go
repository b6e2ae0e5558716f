//go:build unix && !arm64

package run

// flushInstructionCache has nothing to do on x86, which keeps that cache coherent itself.
func flushInstructionCache([]byte) {}
