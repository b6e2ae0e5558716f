//go:build !linux

package memory

func adviseHugePages([]byte) {}

func clearSparsely(bytes []byte) { clear(bytes) }
