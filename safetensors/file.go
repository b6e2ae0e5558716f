package safetensors

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/modelfile"
)

// A File is the tensors of a safetensors file, or of all the shards of a model.
// It is safe for use by many goroutines at once.
type File struct {
	path     string
	tensors  map[string]stored
	metadata map[string]string

	mutex    sync.RWMutex
	files    []*modelfile.File
	cleanups []runtime.Cleanup
	closed   bool
}

// An Entry describes a tensor in a file.
type Entry struct {
	Name  string
	DType string // as the format spells it, such as "BF16" or "F8_E4M3"
	Sizes []int
	Bytes int
}

// stored is a tensor and where its bytes are.
type stored struct {
	Entry
	offset int64
	file   *modelfile.File
}

// Open opens a safetensors file. If path ends in .json it is an index, such as
// model.safetensors.index.json, and Open opens the shards in the same folder.
func Open(path string) (*File, error) {
	if strings.EqualFold(filepath.Ext(path), ".json") {
		beside := func(name string) (string, error) { return filepath.Join(filepath.Dir(path), name), nil }
		return openShards(path, beside)
	}
	return openSingle(path)
}

func openSingle(path string) (*File, error) {
	f := newFile(path)
	if _, err := f.add(path); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func newFile(path string) *File {
	return &File{path: path, tensors: map[string]stored{}, metadata: map[string]string{}}
}

// add opens one file, takes in its tensors, and returns their names.
func (f *File) add(path string) (names []string, err error) {
	file, err := modelfile.Open(path)
	if err != nil {
		return nil, err
	}
	f.files = append(f.files, file)
	f.cleanups = append(f.cleanups, runtime.AddCleanup(f, (*modelfile.File).Release, file))
	c, err := parseFile(file, file.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	maps.Copy(f.metadata, c.metadata)
	for _, r := range c.records {
		if _, taken := f.tensors[r.name]; taken {
			return nil, fmt.Errorf("%s: tensor %.200q is in another shard too", path, r.name)
		}
		f.tensors[r.name] = c.stored(r, file)
		names = append(names, r.name)
	}
	return names, nil
}

func (c *contents) stored(r record, file *modelfile.File) stored {
	sizes := make([]int, len(r.Shape))
	for i, size := range r.Shape {
		sizes[i] = int(size)
	}
	entry := Entry{r.name, r.DType, sizes, int(r.Offsets[1] - r.Offsets[0])}
	return stored{entry, c.dataStart + int64(r.Offsets[0]), file}
}

// Close gives up the File's own hold on the file now, rather than at a later collection.
// Tensors that came from it stay valid.
func (f *File) Close() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for i, file := range f.files {
		f.cleanups[i].Stop()
		file.Release()
	}
	f.files, f.closed = nil, true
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

// Metadata returns the strings that the header holds beside the tensors.
func (f *File) Metadata() map[string]string { return maps.Clone(f.metadata) }

// Tensor returns one tensor.
func (f *File) Tensor(name string) (tenon.Tensor, error) {
	s, ok := f.tensors[name]
	if !ok {
		return tenon.Tensor{}, fmt.Errorf("%s: no tensor %q", f.path, name)
	}
	shape, err := s.shape()
	if err != nil {
		return tenon.Tensor{}, fmt.Errorf("%s: tensor %q %w", f.path, name, err)
	}
	return f.tensor(s, shape)
}

func (s stored) shape() (tenon.Shape, error) {
	dtype := storedTypes[s.DType].dtype
	if dtype == 0 {
		return tenon.Shape{}, fmt.Errorf("has type %s: %w", s.DType, errors.ErrUnsupported)
	}
	if len(s.Sizes) > tenon.MaxRank {
		return tenon.Shape{}, fmt.Errorf("has %d axes, and the limit is %d: %w",
			len(s.Sizes), tenon.MaxRank, errors.ErrUnsupported)
	}
	return tenon.NewShape(dtype, s.Sizes...), nil
}

func (f *File) tensor(s stored, shape tenon.Shape) (tenon.Tensor, error) {
	f.mutex.RLock()
	defer f.mutex.RUnlock()
	if f.closed {
		return tenon.Tensor{}, fmt.Errorf("%s: %w", f.path, fs.ErrClosed)
	}
	s.file.Retain()
	t := tenon.FromReaderAt(io.NewSectionReader(s.file, s.offset, int64(s.Bytes)), shape, s.file.Release)
	return t, t.Err()
}
