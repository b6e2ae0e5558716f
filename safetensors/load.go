package safetensors

import (
	"maps"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/statedict"
)

// LoadOptions adjust [File.Load]. The zero value is ready to use.
type LoadOptions struct {
	// Prefix is the name of the tree in the file, such as "model.encoder".
	Prefix string

	// Sizes gives the size that each axis named in a tag must have. Other axes may have
	// any size; of the factors of a product, at most one may be left out.
	Sizes map[tenon.Axis]int

	// Rename, if not nil, turns a name in the file into the name that the tree knows.
	Rename func(name string) string
}

// Load replaces the tree that into points to by a copy filled with the file's tensors, which
// keep their element types. Tensors that the tree has no place for are ignored.
//
// An empty slice grows to as many elements as the file has, and an empty map of tensors gets
// all those under its name. A tensor that is there already, and has no axes tag, gives the
// sizes to expect and the names of the axes.
//
// The LSTMs, GRUs and Attention of package nn are read by PyTorch's names, such as weight_ih_l0 and in_proj_weight.
// Those, its linear maps, convolutions and LayerNorm lose a bias that the file lacks.
//
// The error lists every tensor that is missing or misshapen. The tree is then unchanged.
func (f *File) Load(into any, opts LoadOptions) error {
	return statedict.Load(into, statedict.File{
		Path:  f.path,
		Names: slices.Sorted(maps.Keys(f.tensors)),
		Shape: func(name string) (tenon.Shape, error) { return f.tensors[name].shape() },
		Read:  func(name string, s tenon.Shape) (tenon.Tensor, error) { return f.tensor(f.tensors[name], s) },
	}, statedict.Options(opts))
}
