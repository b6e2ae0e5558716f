package memory

import "golang.org/x/sys/unix"

// mapZeros returns fresh pages, or nil.
func mapZeros(size int) (bytes []byte, unmap func()) {
	bytes, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, nil
	}
	_ = unix.Madvise(bytes, unix.MADV_NOHUGEPAGE) // or one write could bring in 2 MiB
	return bytes, func() { _ = unix.Munmap(bytes) }
}
