//go:build unix

package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWriteThroughALink(t *testing.T) {
	folder := t.TempDir()
	target, link := filepath.Join(folder, "target"), filepath.Join(folder, "link")
	if err := errors.Join(os.WriteFile(target, []byte("old"), 0o600), os.Symlink(target, link)); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		failure error
		want    string
	}{{io.ErrShortWrite, "old"}, {nil, "new"}} {
		err := Write(link, func(w io.Writer) error {
			_, _ = io.WriteString(w, "new")
			return test.failure
		})
		got, _ := os.ReadFile(target)
		entries, _ := os.ReadDir(folder)
		if !errors.Is(err, test.failure) || string(got) != test.want || len(entries) != 2 {
			t.Errorf("got %v, %q and the files %v", err, got, entries)
		}
	}
	if info, err := os.Stat(target); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestABadPathFailsBeforeTheWork(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "file")
	err := Write(path, func(io.Writer) error { return errors.New("fill was called") })
	if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
}
