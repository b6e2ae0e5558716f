package memory

import (
	"os"

	"golang.org/x/sys/unix"
)

// systemMemory returns the machine's memory, or a limit on this process if that is lower.
func systemMemory() uint64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	size := uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // 32 bits wide on some targets
	return min(size, addressSpace(), cgroupLimit(os.DirFS("/")))
}
