package hub

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const lockPollInterval = 50 * time.Millisecond

// lock waits for the system's lock on the file at path, which Python's filelock takes too,
// and which a process gives up even if it is killed. The error matches [errors.ErrUnsupported]
// if the file cannot be locked: it is another user's, say, or its file system has no locks.
func lock(ctx context.Context, path string) (release func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, errors.ErrUnsupported
	}
	// NFS locks only a file that is open for writing, and other users may share the cache.
	file := flock.New(path, flock.SetFlag(os.O_RDWR|os.O_CREATE), flock.SetPermissions(0o666))
	for {
		if _, err := file.TryLockContext(ctx, lockPollInterval); err != nil {
			return nil, cmp.Or(ctx.Err(), errors.ErrUnsupported)
		}
		if isStillThere(file) {
			return func() { closeQuietly(file) }, nil
		}
		if err := file.Unlock(); err != nil {
			return nil, err
		}
	}
}

// isStillThere guards against Python, which may delete a lock file as it releases it.
func isStillThere(file *flock.Flock) bool {
	locked, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(file.Path())
	return err == nil && os.SameFile(locked, named)
}
