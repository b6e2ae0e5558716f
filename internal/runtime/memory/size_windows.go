package memory

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func systemMemory() uint64 {
	var status struct { // MEMORYSTATUSEX
		length, load uint32
		total        uint64
		_            [6]uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	query := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	_, _, _ = query.Call(uintptr(unsafe.Pointer(&status))) // a failure leaves 0, which means unknown
	return status.total
}
