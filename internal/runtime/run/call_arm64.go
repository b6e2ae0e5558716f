package run

// pause tells the processor that this is a spin loop.
func pause()

// enter calls generated code with frame in R0.
//
//go:noescape
func enter(code uintptr, frame *uint64)
