// Package gguf reads the model files of llama.cpp: their metadata, and their tensors.
// The tokenizer and the chat template are in the metadata, where
// [github.com/tenon-ml/tenon/tokenizer.FromGGUF] and ChatTemplateFromGGUF find them.
//
// It reads versions 2 and 3, little-endian. A file has at most 65,536 tensors of at most 4 axes, and
// 65,536 metadata keys, whose arrays hold no arrays and at most 16,777,216 values in all.
// Everything before the tensors' data takes at most 256 MiB. A file that is cut off, repeats a name,
// or has tensors that overlap is refused. Each part of a split model is a file of its own.
//
// A tensor is read when it is needed (see [tenon.FromReaderAt]), and its file stays open until then. The file may be
// renamed, replaced by renaming or deleted meanwhile. If it is overwritten or cut, what has been read stays as it
// was, and a call that needs more gives an error that names the file.
package gguf

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/modelfile"
)

// A File is an open GGUF file. It is safe for use by many goroutines at once.
type File struct {
	path string
	contents

	mutex   sync.RWMutex
	file    *modelfile.File // nil once closed
	cleanup runtime.Cleanup
}

// An Entry describes a tensor in a file.
type Entry struct {
	Name  string
	DType string // as the format spells it, such as "BF16" or "Q4_K"
	Sizes []int  // outermost first, as in NumPy; the file lists them the other way round
	Bytes int
}

// Open opens a file and reads its metadata and its list of tensors.
func Open(path string) (*File, error) {
	file, err := modelfile.Open(path)
	if err != nil {
		return nil, err
	}
	c, err := parse(file, file.Size())
	if err != nil {
		file.Release()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f := &File{path: path, contents: c, file: file}
	f.cleanup = runtime.AddCleanup(f, (*modelfile.File).Release, file)
	return f, nil
}

// Close gives up the File's own hold on the file now, rather than at a later collection.
// Its metadata, and tensors that came from it, stay valid.
func (f *File) Close() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.file != nil {
		f.cleanup.Stop()
		f.file.Release()
		f.file = nil
	}
}

// Entries lists the tensors, sorted by name.
func (f *File) Entries() []Entry {
	entries := make([]Entry, len(f.tensors))
	for i, name := range slices.Sorted(maps.Keys(f.tensors)) {
		entries[i] = f.tensors[name].Entry
		entries[i].Sizes = slices.Clone(entries[i].Sizes)
	}
	return entries
}

// Metadata returns the value of each key, in the Go type of the stored one: a bool, a string,
// a number such as uint32 or float32, or a slice of one of those. The slices must not be changed.
func (f *File) Metadata() map[string]any { return maps.Clone(f.metadata) }

// Tensor returns one tensor. For a type that Tenon
// lacks, the error names the type and matches [errors.ErrUnsupported].
func (f *File) Tensor(name string) (tenon.Tensor, error) {
	s, ok := f.tensors[name]
	if !ok {
		return tenon.Tensor{}, fmt.Errorf("%s: no tensor %q", f.path, name)
	}
	if s.load == nil {
		return tenon.Tensor{}, fmt.Errorf("%s: tensor %q has type %s: %w", f.path, name, s.DType, errors.ErrUnsupported)
	}
	f.mutex.RLock()
	defer f.mutex.RUnlock()
	if f.file == nil {
		return tenon.Tensor{}, fmt.Errorf("%s: %w", f.path, fs.ErrClosed)
	}
	f.file.Retain()
	t := s.load(io.NewSectionReader(f.file, s.start, int64(s.Bytes)), s.Sizes, f.file.Release)
	return t, t.Err()
}
