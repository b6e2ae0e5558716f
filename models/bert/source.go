package bert

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/safetensors"
)

// source is one folder of a model, for the length of one call of Load.
type source struct {
	ctx    context.Context
	model  *hub.Model
	folder string
}

func (s source) in(folder string) source {
	s.folder = folder
	return s
}

func (s source) locate(ctx context.Context, file string) (string, error) {
	return s.model.Path(ctx, path.Join(s.folder, file))
}

func (s source) json(file string, into any) error {
	local, err := s.locate(s.ctx, file)
	if err != nil {
		return err
	}
	return textfile.ReadJSON(local, into)
}

func (s source) optionalJSON(file string, into any) error {
	if err := s.json(file, into); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// loadWeights returns a filled tree, as stored and in F32. Widening copies nothing until a weight is packed.
func loadWeights[T any](from source, tree T, opts safetensors.LoadOptions) (stored, widened T, err error) {
	file, err := safetensors.OpenModel(from.ctx, from.locate)
	if err != nil {
		return tree, tree, err
	}
	defer file.Close()
	if err := file.Load(&tree, opts); err != nil {
		return tree, tree, err
	}
	widened, mapErr := tenon.Map(tree, func(t tenon.Tensor) tenon.Tensor {
		if dt := t.DType(); dt != tenon.F32 && dt != tenon.F16 && dt != tenon.BF16 && dt != tenon.F64 {
			err = pretrained.Unsupported("type of weights", dt.String())
		}
		return t.Cast(tenon.F32)
	})
	return tree, widened, cmp.Or(err, mapErr, from.ctx.Err())
}
