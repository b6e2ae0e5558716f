package lm

import (
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon"
)

// A LayerCache says what one layer remembers of a sequence. The zero value is nothing,
// as for a layer that attends to another's keys.
type LayerCache struct {
	// For [Step.Attend], each token leaves Groups keys and values of HeadWidth numbers.
	Groups, HeadWidth int
	// Window, if not 0, is how many tokens a query sees, its own among them. Older ones need not be kept.
	Window int

	// For [Step.Convolve], the layer keeps the last ConvTaps-1 inputs, of ConvChannels numbers each.
	ConvTaps, ConvChannels int

	// For [Step.DeltaRule], each of DeltaHeads keeps a matrix of DeltaKeyWidth by DeltaValueWidth.
	DeltaHeads, DeltaKeyWidth, DeltaValueWidth int
}

func (c LayerCache) attends() bool   { return c.Groups > 0 }
func (c LayerCache) recurrent() bool { return c.ConvTaps > 0 || c.DeltaHeads > 0 }

func (c LayerCache) valid() bool {
	allOrNone := func(sizes ...int) bool {
		return slices.Min(sizes) > 0 || slices.Min(sizes) == 0 && slices.Max(sizes) == 0
	}
	return allOrNone(c.Groups, c.HeadWidth) && c.Window >= 0 &&
		allOrNone(c.ConvTaps, c.ConvChannels) && c.ConvTaps != 1 &&
		allOrNone(c.DeltaHeads, c.DeltaKeyWidth, c.DeltaValueWidth)
}

// layerCaches returns what each layer keeps, however the spec says it.
func (s Spec) layerCaches() ([]LayerCache, error) {
	if len(s.LayerCaches) == 0 {
		if min(s.Layers, s.Groups, s.HeadWidth) < 1 {
			return nil, errSpec
		}
		return slices.Repeat([]LayerCache{{Groups: s.Groups, HeadWidth: s.HeadWidth}}, s.Layers), nil
	}
	for i, c := range s.LayerCaches {
		if !c.valid() {
			return nil, fmt.Errorf("layer %d cannot have the cache %+v: %w", i, c, tenon.ErrValue)
		}
	}
	return slices.Clone(s.LayerCaches), nil
}

var errSpec = fmt.Errorf("a model needs a network, and sizes that are all positive: %w", tenon.ErrValue)
