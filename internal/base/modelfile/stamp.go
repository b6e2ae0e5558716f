package modelfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// coarsestTick is the step of FAT's timestamps. Those of other file systems are finer.
const coarsestTick = 2 * time.Second

// A Stamp is what the system says of an open file at one moment.
type Stamp struct {
	path string // absolute, since the program may change its directory
	info fs.FileInfo
	inode
}

// inode is what a FileInfo leaves out. It is zero where the system has no such thing.
type inode struct {
	changed time.Time // ctime, which unlike the modification time cannot be set back
	links   uint64
	owner   [2]uint32 // the user and the group
}

// StampOf returns a file's present stamp.
func StampOf(file *os.File) (Stamp, error) {
	path, err := filepath.Abs(file.Name())
	if err != nil {
		return Stamp{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return Stamp{}, err
	}
	node, err := inodeOf(file)
	return Stamp{path, info, node}, err
}

// Size returns the file's length, which only a regular file has.
func (s Stamp) Size() (size int64, isRegular bool) { return s.info.Size(), s.info.Mode().IsRegular() }

// isRecent reports whether another write might fall in the same tick as the last, and leave the stamp as it is.
func (s Stamp) isRecent() bool {
	return time.Since(s.info.ModTime()).Abs() < coarsestTick || time.Since(s.changed).Abs() < coarsestTick
}

// Check returns [ErrChanged] if the file has been written to since s was its stamp.
func (s Stamp) Check(file *os.File) error {
	now, err := StampOf(file)
	switch {
	case err != nil:
		return err
	case now.info.Size() != s.info.Size(), !now.info.ModTime().Equal(s.info.ModTime()):
		return ErrChanged
	case now.changed.Equal(s.changed):
		return nil
	}
	// Linking, deleting, chmod, chown and renaming change ctime too.
	if now.links != s.links || now.info.Mode() != s.info.Mode() || now.owner != s.owner || !s.isAtPath() {
		return nil
	}
	return ErrChanged
}

func (s Stamp) isAtPath() bool {
	there, err := os.Stat(s.path)
	return err == nil && os.SameFile(there, s.info)
}
