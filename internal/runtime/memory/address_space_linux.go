package memory

import (
	"math"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// addressSpace returns what RLIMIT_AS and RLIMIT_DATA left when it was first called. The Go
// runtime alone reserves more than a gigabyte of addresses.
var addressSpace = sync.OnceValue(func() uint64 {
	usage, _ := os.ReadFile("/proc/self/statm") // without it, the whole of each limit counts as free
	fields := strings.Fields(string(usage))

	left := uint64(math.MaxUint64)
	const allPages, dataPages = 0, 5 // their places among the fields
	for resource, field := range map[int]int{unix.RLIMIT_AS: allPages, unix.RLIMIT_DATA: dataPages} {
		var pages uint64
		if field < len(fields) {
			pages, _ = strconv.ParseUint(fields[field], 10, 64)
		}
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil && limit.Cur != math.MaxUint64 {
			used := min(pages*uint64(os.Getpagesize()), limit.Cur-1)
			left = min(left, limit.Cur-used)
		}
	}
	return left
})

// heapHeadroom leaves the Go heap two of its arenas for allocations that are not checked.
const heapHeadroom = 128 << 20

// canMap reports whether the process's limits allow so many more bytes of addresses.
func canMap(size int) bool {
	if addressSpace() == math.MaxUint64 {
		return true
	}
	const flags = unix.MAP_PRIVATE | unix.MAP_ANON | unix.MAP_NORESERVE
	length := size + int(min(heapHeadroom, addressSpace()/4))
	probe, err := unix.Mmap(-1, 0, length, unix.PROT_READ|unix.PROT_WRITE, flags)
	if err != nil {
		return false
	}
	_ = unix.Munmap(probe) // failing would only leak the addresses
	return true
}
