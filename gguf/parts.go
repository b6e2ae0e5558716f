package gguf

import (
	"fmt"
	"reflect"

	"github.com/tenon-ml/tenon/internal/base/modelfile"
	"github.com/tenon-ml/tenon/internal/base/shards"
)

// part is one open file.
type part struct {
	path string
	file *modelfile.File
	contents
}

func openPart(path string) (part, error) {
	file, err := modelfile.Open(path)
	if err != nil {
		return part{}, err
	}
	c, err := parse(file, file.Size())
	if err != nil {
		file.Release()
		return part{}, fmt.Errorf("%s: %w", path, err)
	}
	for _, s := range c.tensors {
		s.file = file
	}
	return part{path, file, c}, nil
}

// number returns a value of any integer type, since writers differ, or 0 if there is none.
func (p part) number(key string) int64 {
	switch v := reflect.ValueOf(p.metadata[key]); {
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return int64(v.Uint())
	}
	return 0
}

func (p part) index() int64       { return p.number("split.no") }
func (p part) count() int64       { return p.number("split.count") }
func (p part) tensorCount() int64 { return p.number("split.tensors.count") }

// gather takes the metadata of the model's first part, and the tensors of all of them.
func (f *File) gather(given part) error {
	names, ok := shards.ParseGGUFPart(given.path)
	if !ok || int64(names.Count) != given.count() || names.Path(int(given.index())) != given.path {
		return fmt.Errorf("this is part %d of %d, so its name must end in -%05[1]d-of-%05[2]d.gguf, beside the others",
			given.index()+1, given.count())
	}
	f.tensors = map[string]*stored{}
	for i := range names.Count {
		p := given
		if int64(i) != given.index() {
			var err error
			if p, err = openPart(names.Path(i)); err != nil {
				return fmt.Errorf("part %d of %d: %w", i+1, names.Count, err)
			}
			f.files = append(f.files, p.file)
		}
		if p.index() != int64(i) || p.count() != given.count() || p.tensorCount() != given.tensorCount() {
			return fmt.Errorf("%s is not part %d of the same model", p.path, i+1)
		}
		if i == 0 {
			f.metadata = p.metadata
		}
		if err := f.addTensors(p); err != nil {
			return err
		}
	}
	if want := given.tensorCount(); want != 0 && want != int64(len(f.tensors)) {
		return fmt.Errorf("the parts have %d tensors, and split.tensors.count is %d", len(f.tensors), want)
	}
	return nil
}

func (f *File) addTensors(p part) error {
	if len(f.tensors)+len(p.tensors) > maxTensors {
		return fmt.Errorf("the parts have more than the limit of %d tensors", maxTensors)
	}
	for name, s := range p.tensors {
		if f.tensors[name] != nil {
			return fmt.Errorf("tensor %.200q is in %s and in an earlier part", name, p.path)
		}
		f.tensors[name] = s
	}
	return nil
}

func releaseAll(files []*modelfile.File) {
	for _, file := range files {
		file.Release()
	}
}
