package pretrained

import (
	"cmp"
	"context"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/safetensors"
)

// Weights fills a tree from the folder's safetensors files.
func (f *Folder) Weights(into any, opts safetensors.LoadOptions) error {
	file, err := safetensors.OpenModel(f.ctx, f.files.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Load(into, opts)
}

// Prepare returns a tree of weights as they are to be kept, and as F32, which copies nothing.
// If format is not 0, it quantises each matrix along the axis that summed gives, unless that is Unnamed.
func Prepare[T any](
	ctx context.Context, tree T, format tenon.BlockFormat, summed func(tenon.Tensor) tenon.Axis,
) (kept, widened T, err error) {
	kept, keepErr := tenon.Map(tree, func(t tenon.Tensor) tenon.Tensor {
		if dt := t.DType(); dt != tenon.F32 && dt != tenon.F16 && dt != tenon.BF16 && dt != tenon.F64 {
			err = Unsupported("type of weights", dt.String())
		}
		err = cmp.Or(err, ctx.Err())
		if err == nil && format != 0 && t.Rank() == 2 && summed(t) != tenon.Unnamed {
			t = t.Quantize(format, summed(t))
			err = tenon.Eval(ctx, t) // one at a time, so that only one is ever expanded
		}
		return t
	})
	widened, widenErr := tenon.Map(kept, func(t tenon.Tensor) tenon.Tensor { return t.Cast(tenon.F32) })
	return kept, widened, cmp.Or(err, keepErr, widenErr)
}
