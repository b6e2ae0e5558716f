package modelfile

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var longAgo = time.Unix(1_000_000_000, 0)

func randomFile(t *testing.T) (path string, contents []byte) {
	path, contents = filepath.Join(t.TempDir(), "weights"), make([]byte, 3*blockBytes+100)
	_, _ = rand.NewChaCha8([32]byte{}).Read(contents)
	check(t, os.WriteFile(path, contents, 0o666))
	check(t, os.Chtimes(path, longAgo, longAgo))
	return path, contents
}

func TestReadsAnyRange(t *testing.T) {
	path, contents := randomFile(t)
	f, err := Open(path)
	check(t, err)
	defer f.Release()
	edges := []int{0, 1, blockBytes - 1, blockBytes, 2*blockBytes + 1, 3 * blockBytes, len(contents)}
	for i, first := range edges {
		for _, end := range edges[i:] {
			got := make([]byte, end-first)
			if _, err := f.ReadAt(got, int64(first)); err != nil || !bytes.Equal(got, contents[first:end]) {
				t.Errorf("bytes %d to %d differ: %v", first, end, err)
			}
		}
	}
	if n, err := f.ReadAt(make([]byte, 10), f.Size()-3); n != 3 || !errors.Is(err, io.EOF) {
		t.Errorf("past the end: %d bytes and %v", n, err)
	}
}

func overwriteUnseen(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(path, make([]byte, info.Size()), 0o666), os.Chtimes(path, longAgo, longAgo))
}

func TestChanges(t *testing.T) {
	if runtime.GOOS == "windows" || runtime.GOARCH == "wasm" {
		t.Skip("there is no ctime here")
	}
	for name, test := range map[string]struct {
		change   func(path string) error
		harmless bool
	}{
		"cut":            {func(path string) error { return os.Truncate(path, 10) }, false},
		"overwritten":    {func(path string) error { return os.WriteFile(path, make([]byte, 1<<16), 0o666) }, false},
		"mtime restored": {overwriteUnseen, false},
		"deleted":        {os.Remove, true},
		"moved":          {func(path string) error { return os.Rename(path, path+"2") }, true},
		"linked":         {func(path string) error { return os.Link(path, path+"2") }, true},
		"made read-only": {func(path string) error { return os.Chmod(path, 0o400) }, true},
		"replaced": {func(path string) error {
			return errors.Join(os.WriteFile(path+"2", nil, 0o666), os.Rename(path+"2", path))
		}, true},
	} {
		for _, summed := range []bool{true, false} {
			path, contents := randomFile(t)
			f, err := open(path)
			check(t, err)
			if summed {
				check(t, f.sumAll())
			} else {
				f.opened.changed = longAgo // only an old file goes without checksums
			}
			check(t, test.change(path))
			got := make([]byte, len(contents))
			_, err = f.ReadAt(got, 0)
			f.Release()
			asBefore := err == nil && bytes.Equal(got, contents)
			refused := errors.Is(err, ErrChanged) && strings.Contains(err.Error(), path)
			if test.harmless && !asBefore || !test.harmless && !refused {
				t.Errorf("%s, with checksums %v: got %v", name, summed, err)
			}
		}
	}
}

func TestRenamingHidesNoWrite(t *testing.T) {
	path, _ := randomFile(t)
	f, err := Open(path)
	check(t, err)
	defer f.Release()
	check(t, overwriteUnseen(path))
	if runtime.GOOS != "windows" { // which does not let an open file be renamed
		check(t, os.Rename(path, path+"2"))
	}
	if _, err := f.ReadAt(make([]byte, 1), blockBytes); !errors.Is(err, ErrChanged) {
		t.Errorf("got %v", err)
	}
}
