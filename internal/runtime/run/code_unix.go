//go:build unix

package run

import (
	"golang.org/x/sys/unix"

	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

func mapExecutable(machineCode []byte) (entry uintptr, unmap func(), err error) {
	if err := checkSignature(); err != nil {
		return 0, nil, err
	}
	pages, err := unix.Mmap(-1, 0, len(machineCode), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return 0, nil, err
	}
	unmap = func() { _ = unix.Munmap(pages) } // failing would only leak the pages
	copy(pages, machineCode)
	if err := unix.Mprotect(pages, unix.PROT_READ|unix.PROT_EXEC); err != nil {
		unmap()
		return 0, nil, err
	}
	flushInstructionCache(pages)
	return memory.Address(pages), unmap, nil
}
