package run

// pause tells the processor that this is a spin loop.
func pause()

// Fence makes this thread's non-temporal stores visible before its later ones.
func Fence()

// enter calls generated code with frame in RDI.
//
//go:noescape
func enter(code uintptr, frame *uint64)
