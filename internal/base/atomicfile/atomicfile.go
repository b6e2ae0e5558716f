// Package atomicfile writes files that appear whole or not at all.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write renames a new file over path once fill has written it, so a failure, or a reader
// that has the old file open, loses nothing. It follows a symbolic link, and keeps the
// old file's permissions. What is not a regular file, such as a pipe, is written in place.
func Write(path string, fill func(io.Writer) error) error {
	return WriteAll([]string{path}, func(_ int, w io.Writer) error { return fill(w) })
}

// WriteAll is [Write] for files that belong together: it replaces none until fill has written them all.
func WriteAll(paths []string, fill func(i int, w io.Writer) error) error {
	var drafts []draft
	defer func() {
		for _, d := range drafts {
			_ = d.file.Close()
			_ = os.Remove(d.file.Name())
		}
	}()
	for i, path := range paths {
		fillOne := func(w io.Writer) error { return fill(i, w) }
		old, err := os.Stat(path)
		if err == nil && !old.Mode().IsRegular() {
			if err := writeInPlace(path, fillOne); err != nil {
				return err
			}
			continue
		}
		d, err := newDraft(path, old)
		if err != nil {
			return err
		}
		drafts = append(drafts, d)
		if err := d.write(fillOne); err != nil {
			return err
		}
	}
	for _, d := range drafts {
		if err := os.Rename(d.file.Name(), d.target); err != nil {
			return err
		}
	}
	return nil
}

// A draft is a temporary file beside the one that it is to replace.
type draft struct {
	file   *os.File
	target string
}

func newDraft(path string, old fs.FileInfo) (draft, error) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		target = path
	}
	temporary := filepath.Join(filepath.Dir(target), ".tenon-"+rand.Text()+".tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return draft{}, &fs.PathError{Op: "create", Path: path, Err: errors.Unwrap(err)}
	}
	if old != nil {
		_ = file.Chmod(old.Mode().Perm()) // some file systems have no permissions
	}
	return draft{file, target}, nil
}

func (d draft) write(fill func(io.Writer) error) error {
	if err := buffered(d.file, fill); err != nil {
		return err
	}
	if err := d.file.Sync(); err != nil {
		return err
	}
	return d.file.Close()
}

func writeInPlace(path string, fill func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err := buffered(file, fill); err != nil {
		_ = file.Close()
		return err
	}
	return file.Close()
}

func buffered(file *os.File, fill func(io.Writer) error) error {
	w := bufio.NewWriterSize(file, 1<<16)
	if err := fill(w); err != nil {
		return err
	}
	return w.Flush()
}
