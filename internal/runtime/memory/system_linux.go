package memory

import (
	"os"

	"golang.org/x/sys/unix"
)

// adviseHugePages spares a large block most of its page faults and TLB misses.
func adviseHugePages(bytes []byte) { advise(bytes, unix.MADV_HUGEPAGE) }

// discard gives back the pages of a large block that is garbage, which the collector may not find for long.
func discard(bytes []byte) { advise(bytes, unix.MADV_DONTNEED) }

// advise applies to the whole huge pages within bytes.
func advise(bytes []byte, advice int) {
	start := int(-Address(bytes) % hugePage)
	if length := (len(bytes) - start) &^ (hugePage - 1); length > 0 {
		_ = unix.Madvise(bytes[start:start+length], advice) // only advice
	}
}

// clearSparsely zeroes bytes of the heap by giving their whole pages back to the system.
func clearSparsely(bytes []byte) {
	page := os.Getpagesize()
	start := min(int(-Address(bytes)%uintptr(page)), len(bytes))
	end := start + (len(bytes)-start)/page*page
	_ = unix.Madvise(bytes[start:end], unix.MADV_NOHUGEPAGE) // or one write would bring in 2 MiB
	if unix.Madvise(bytes[start:end], unix.MADV_DONTNEED) != nil {
		end = start
	}
	clear(bytes[:start])
	clear(bytes[end:])
}
