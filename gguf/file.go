// Package gguf reads the model files of llama.cpp: their metadata, and their tensors.
// The tokenizer and the chat template are in the metadata, where
// [github.com/tenon-ml/tenon/tokenizer.FromGGUF] and ChatTemplateFromGGUF find them.
//
//	file, err := gguf.Open("model.gguf")
//	defer file.Close()
//	table, err := file.Tensor("token_embd.weight")
//
// It reads versions 2 and 3, little-endian. A file has at most 65,536 tensors of at most 4 axes, and
// 65,536 metadata keys, whose arrays hold no arrays and at most 16,777,216 values in all.
// Everything before the tensors' data takes at most 256 MiB. A file that is cut off, repeats a name,
// or has tensors that overlap is refused. A tensor of a type that Tenon lacks is listed, but cannot be loaded.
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
	files   []*modelfile.File // one for each part; nil once closed
	cleanup runtime.Cleanup
}

// An Entry describes a tensor in a file.
type Entry struct {
	Name  string
	DType string // as the format spells it, such as "BF16" or "Q4_K"; "TYPE_99" for a number that is unknown
	Sizes []int  // outermost first, as in NumPy; the file lists them the other way round
	Bytes int    // for an unknown type, those up to the next tensor
}

// Open opens a file and reads its metadata and its list of tensors. Given any part of a split model, such as
// model-00002-of-00003.gguf, it opens all of them as one file, with the first part's metadata.
func Open(path string) (*File, error) {
	given, err := openPart(path)
	if err != nil {
		return nil, err
	}
	f := &File{path: path, contents: given.contents, files: []*modelfile.File{given.file}}
	if given.count() > 1 {
		if err := f.gather(given); err != nil {
			releaseAll(f.files)
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	f.cleanup = runtime.AddCleanup(f, releaseAll, f.files)
	return f, nil
}

// Close gives up the File's own hold on the file now, rather than at a later collection.
// Its metadata, and tensors that came from it, stay valid.
func (f *File) Close() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.files != nil {
		f.cleanup.Stop()
		releaseAll(f.files)
		f.files = nil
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
	if f.files == nil {
		return tenon.Tensor{}, fmt.Errorf("%s: %w", f.path, fs.ErrClosed)
	}
	s.file.Retain()
	t := s.load(io.NewSectionReader(s.file, s.start, int64(s.Bytes)), s.Sizes, s.file.Release)
	return t, t.Err()
}
