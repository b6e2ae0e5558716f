//go:build amd64 || arm64

package fault

// returnAddress returns where a frame of the stack will return to, or 0 past the
// outermost. Following frame pointers is ten times as quick as runtime.Callers.
func returnAddress(depth int) uintptr
