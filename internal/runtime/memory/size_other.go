//go:build !linux && !darwin && !windows

package memory

func systemMemory() uint64 { return 0 }
