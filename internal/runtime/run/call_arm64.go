package run

// pause tells the processor that this is a spin loop.
func pause()

// Fence does nothing, since kernels have no non-temporal stores here.
func Fence() {}

// enter calls generated code with frame in R0.
//
//go:noescape
func enter(code uintptr, frame *uint64)
