//go:build !linux

package memory

func mapZeros(int) (bytes []byte, unmap func()) { return nil, nil }
