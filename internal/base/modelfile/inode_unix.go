//go:build unix

package modelfile

import (
	"cmp"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func inodeOf(file *os.File) (inode, error) {
	// Unlike Fd, Control is safe while another goroutine closes the file.
	raw, err := file.SyscallConn()
	if err != nil {
		return inode{}, err
	}
	var stat unix.Stat_t
	var statErr error
	err = raw.Control(func(fd uintptr) { statErr = unix.Fstat(int(fd), &stat) })
	return inode{
		changed: time.Unix(stat.Ctim.Unix()),
		links:   uint64(stat.Nlink), //nolint:unconvert // narrower on some targets
		owner:   [2]uint32{stat.Uid, stat.Gid},
	}, cmp.Or(err, statErr)
}
