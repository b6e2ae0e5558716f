//go:build !amd64 && !arm64

package fault

import "runtime"

// returnAddress returns where a frame of the stack will return to, or 0 past the outermost.
func returnAddress(depth int) uintptr {
	var pcs [1]uintptr
	runtime.Callers(depth+2, pcs[:])
	return pcs[0]
}
