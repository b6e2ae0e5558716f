//go:build !linux

package memory

func adviseHugePages([]byte) {}

func discard([]byte) {}

func clearSparsely(bytes []byte) { clear(bytes) }
