//go:build !amd64 && !arm64

package run

func pause() {}

// Fence does nothing, since no kernels run here.
func Fence() {}

func enter(uintptr, *uint64) { panic("no generated code runs on this architecture") }
