//go:build !linux

package memory

func canMap(int) bool { return true }
