package pytorch

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/statedict"
	"github.com/tenon-ml/tenon/safetensors"
)

// Load fills a tree, such as a struct of nn's layers, by the names and the rules of [safetensors.File.Load].
func (f *File) Load(into any, opts safetensors.LoadOptions) error {
	return statedict.Load(into, statedict.File{
		Path:  f.path,
		Names: slices.Sorted(maps.Keys(f.tensors)),
		Shape: f.shape,
		Read: func(name string, s tenon.Shape) (tenon.Tensor, error) {
			t, err := f.Tensor(name)
			return t.ReshapeTo(s), err
		},
	}, statedict.Options(opts))
}

func (f *File) shape(name string) (tenon.Shape, error) {
	s := f.tensors[name]
	if len(s.sizes) > tenon.MaxRank {
		return tenon.Shape{}, fmt.Errorf("has %d axes, and the limit is %d: %w",
			len(s.sizes), tenon.MaxRank, errors.ErrUnsupported)
	}
	return tenon.NewShape(s.dtype, s.sizes...), nil
}
