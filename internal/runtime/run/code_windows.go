package run

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var flushInstructionCache = windows.NewLazySystemDLL("kernel32.dll").NewProc("FlushInstructionCache")

func mapExecutable(machineCode []byte) (entry uintptr, unmap func(), err error) {
	size := uintptr(len(machineCode))
	pages, err := windows.VirtualAlloc(0, size, windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return 0, nil, err
	}
	unmap = func() { _ = windows.VirtualFree(pages, 0, windows.MEM_RELEASE) } // failing would only leak the pages
	copy(unsafe.Slice(*(**byte)(unsafe.Pointer(&pages)), size), machineCode)
	if err := makeExecutable(pages, size); err != nil {
		unmap()
		return 0, nil, err
	}
	return pages, unmap, nil
}

func makeExecutable(pages, size uintptr) error {
	var before uint32
	if err := windows.VirtualProtect(pages, size, windows.PAGE_EXECUTE_READ, &before); err != nil {
		return err
	}
	if flushed, _, err := flushInstructionCache.Call(uintptr(windows.CurrentProcess()), pages, size); flushed == 0 {
		return err
	}
	return nil
}
