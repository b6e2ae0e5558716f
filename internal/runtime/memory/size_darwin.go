package memory

import "golang.org/x/sys/unix"

func systemMemory() uint64 {
	size, _ := unix.SysctlUint64("hw.memsize") // 0 means unknown
	return size
}
