// Package pytorch reads the tensors in files that torch.save wrote, such as pytorch_model.bin, in the zip format
// or the one before PyTorch 1.6.
//
//	file, err := pytorch.Open("pytorch_model.bin")
//	defer file.Close()
//	weight, err := file.Tensor("classifier.weight")
//
// Such a file is a pickle, which in Python can run any code. This package runs nothing. It knows tensors,
// parameters, dicts, lists and plain values, and refuses any other global by name, with an error that matches
// [errors.ErrUnsupported]. So a whole saved module is refused, while its state_dict is read.
//
// A tensor's name is the keys and indices that lead to it, joined with dots. One that was saved alone is "tensor".
//
// A file has at most 524,288 tensors of 64 axes, in containers 100 deep. Its pickle has at most 100 MiB and
// 8,388,608 operations or values. A tensor that repeats its storage, as after expand, has at most 16,777,216 elements.
package pytorch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/modelfile"
	"github.com/tenon-ml/tenon/internal/base/shards"
)

// A File is the tensors of one file, or of all the shards of a model. It is safe for use by many goroutines at once.
type File struct {
	path    string
	tensors map[string]stored

	mutex    sync.RWMutex
	releases []func()
	closed   bool
}

type stored struct {
	*view
	file *modelfile.File
}

// An Entry describes a tensor in a file.
type Entry struct {
	Name  string
	DType string // as [tenon.DType] spells it
	Sizes []int
	Bytes int
}

// Open opens a file. If path ends in .json it is an index, such as pytorch_model.bin.index.json,
// and Open opens the shards in the same folder.
func Open(path string) (*File, error) {
	beside := func(name string) (string, error) { return filepath.Join(filepath.Dir(path), name), nil }
	return open(path, strings.EqualFold(filepath.Ext(path), ".json"), beside, func(root any) any { return root })
}

// OpenModel opens the weights of a Hugging Face model: pytorch_model.bin, or else the shards listed in
// pytorch_model.bin.index.json. Of a training checkpoint, it takes the dict under "state_dict", "model_state_dict",
// "model" or "module". It gets each file's path from locate, such as the Path method of a hub.Model,
// whose error for an absent file matches [fs.ErrNotExist].
func OpenModel(ctx context.Context, locate func(ctx context.Context, file string) (string, error)) (*File, error) {
	find := func(name string) (string, error) { return locate(ctx, name) }
	path, isIndex, err := shards.Find("pytorch_model.bin", find)
	if err != nil {
		return nil, err
	}
	return open(path, isIndex, find, stateDict)
}

func open(path string, isIndex bool, locate func(string) (string, error), choose func(root any) any) (*File, error) {
	f := &File{path: path, tensors: map[string]stored{}}
	add := func(path string) ([]string, error) { return f.add(path, choose) }
	var err error
	if isIndex {
		err = shards.Read(path, locate, add)
	} else {
		_, err = add(path)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// add opens one file, takes in its tensors, and returns their names.
func (f *File) add(path string, choose func(root any) any) ([]string, error) {
	file, err := modelfile.Open(path)
	if err != nil {
		return nil, err
	}
	cleanup := runtime.AddCleanup(f, (*modelfile.File).Release, file)
	f.releases = append(f.releases, cleanup.Stop, file.Release)
	root, err := parse(file, file.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	views, err := nameTensors(choose(root))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for name, v := range views {
		if _, taken := f.tensors[name]; taken {
			return nil, fmt.Errorf("%s: tensor %.200q is in another shard too", path, name)
		}
		f.tensors[name] = stored{v, file}
	}
	return slices.Collect(maps.Keys(views)), nil
}

// Close gives up the File's own hold on the file now, rather than at a later collection.
// Tensors that came from it stay valid.
func (f *File) Close() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, release := range f.releases {
		release()
	}
	f.releases, f.closed = nil, true
}

// Entries lists the tensors, sorted by name.
func (f *File) Entries() []Entry {
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(f.tensors)) {
		v := f.tensors[name]
		entries = append(entries, Entry{name, v.dtype.String(), slices.Clone(v.sizes), int(v.count * widthOf(v.dtype))})
	}
	return entries
}

// Tensor returns one tensor. A large one is read only when it is needed, unless its elements have gaps or repeats.
func (f *File) Tensor(name string) (tenon.Tensor, error) {
	f.mutex.RLock()
	defer f.mutex.RUnlock()
	s, ok := f.tensors[name]
	switch {
	case f.closed:
		return tenon.Tensor{}, fmt.Errorf("%s: %w", f.path, fs.ErrClosed)
	case !ok:
		return tenon.Tensor{}, fmt.Errorf("%s: no tensor %q", f.path, name)
	case len(s.sizes) > tenon.MaxRank:
		return tenon.Tensor{}, fmt.Errorf("%s: tensor %q has %d axes, and the limit is %d: %w",
			f.path, name, len(s.sizes), tenon.MaxRank, errors.ErrUnsupported)
	}
	s.file.Retain()
	return s.tensor(s.file, s.file.Release)
}
