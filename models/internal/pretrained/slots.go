package pretrained

import (
	"context"
	"maps"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
)

// Slots finds the weights of the network that tree points to, under their names in transformers: see [layer.Find].
func Slots(tree any) map[string]*tenon.Tensor { return layer.Find[tenon.Tensor](tree, "safetensors") }

// Quantize rounds the matrices of a network along their last axes, but for those that are named. A format
// of 0 leaves them as they are.
func Quantize(ctx context.Context, tree any, format tenon.BlockFormat, except ...string) error {
	slots := Slots(tree)
	for _, name := range slices.Sorted(maps.Keys(slots)) {
		if t := slots[name]; format != 0 && t.Rank() == 2 && !slices.Contains(except, name) {
			rounded, err := tenon.QuantizeWeight(ctx, *t, format)
			if err != nil {
				return err
			}
			*t = rounded
		}
	}
	return nil
}
