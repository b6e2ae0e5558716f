// Package gpt2 loads GPT-2 and the models of its architecture from safetensors. Package [lm] runs them.
//
// The weights stay in their stored type, and the activations are F32. The network is in network.go.
package gpt2

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/safetensors"
)

// Load reads a model from a folder or from the Hugging Face Hub. A model that needs anything this
// package lacks is refused, with an error that names what it is and matches [errors.ErrUnsupported].
func Load(ctx context.Context, name string, opts lm.Options) (*lm.Model, error) {
	folder, err := pretrained.Open(ctx, name, opts, "gpt2")
	if err != nil {
		return nil, err
	}
	c := defaultConfig
	if err := cmp.Or(folder.Config(&c), c.check()); err != nil {
		return nil, err
	}
	w := weights{Layers: make([]layer, c.Layers)}
	err = folder.Weights(&w, safetensors.LoadOptions{
		Sizes: map[tenon.Axis]int{
			lm.Vocab: c.Vocab, position: c.Positions,
			d: c.Width, parts: 3 * c.Width, mixed: c.Width, wide: cmp.Or(c.Wide, 4*c.Width),
		},
		Rename: func(name string) string { return strings.TrimPrefix(name, "transformer.") },
	})
	if err != nil {
		return nil, err
	}
	kept, w, err := pretrained.Prepare(ctx, w, opts.Quantize, summedAxis)
	if err != nil {
		return nil, err
	}
	if w.Head == (tenon.Tensor{}) {
		if !c.Tied {
			return nil, fmt.Errorf(`%s: the weights are missing "lm_head.weight"`, name)
		}
		w.Head = w.Words
	}
	w.Words, w.Positions = kept.Words, kept.Positions // only the rows that are looked up need widening
	spec := lm.Spec{
		VocabSize: c.Vocab, ContextLength: c.Positions,
		Layers: c.Layers, Groups: c.Heads, HeadWidth: c.Width / c.Heads,
	}
	return folder.Model(&network{w, c}, spec, opts)
}

// summedAxis returns the axis of a matrix that products sum over.
func summedAxis(matrix tenon.Tensor) tenon.Axis {
	if _, ok := matrix.Shape().Lookup(position); ok {
		return tenon.Unnamed
	}
	if _, ok := matrix.Shape().Lookup(lm.Vocab); ok {
		return d
	}
	return 0
}

// config is config.json.
type config struct {
	Vocab      int     `json:"vocab_size"`
	Positions  int     `json:"n_positions"`
	Layers     int     `json:"n_layer"`
	Heads      int     `json:"n_head"`
	Width      int     `json:"n_embd"`
	Wide       int     `json:"n_inner"`
	Activation string  `json:"activation_function"`
	Epsilon    float64 `json:"layer_norm_epsilon"`

	Tied           bool `json:"tie_word_embeddings"`
	ScaleByWidth   bool `json:"scale_attn_weights"`
	ScaleByLayer   bool `json:"scale_attn_by_inverse_layer_idx"`
	CrossAttention bool `json:"add_cross_attention"`
}

// defaultConfig holds what transformers assumes for a field that is left out.
var defaultConfig = config{
	Vocab: 50257, Positions: 1024, Layers: 12, Heads: 12, Width: 768,
	Activation: "gelu_new", Epsilon: 1e-5, Tied: true, ScaleByWidth: true,
}

func (c *config) check() error {
	err := cmp.Or(
		pretrained.CheckSizes(pretrained.MostLayers, map[string]int{"n_layer": c.Layers}),
		pretrained.CheckSizes(pretrained.LargestSize, map[string]int{
			"vocab_size": c.Vocab, "n_positions": c.Positions,
			"n_head": c.Heads, "n_embd": c.Width, "n_inner": cmp.Or(c.Wide, 1),
		}))
	switch {
	case err != nil:
		return err
	case pretrained.Activations[c.Activation] == nil:
		return pretrained.Unsupported("activation_function", c.Activation)
	case c.CrossAttention:
		return pretrained.Unsupported("setting", "add_cross_attention")
	case c.Width%c.Heads != 0:
		return fmt.Errorf("n_embd %d is not a multiple of n_head %d", c.Width, c.Heads)
	case c.Epsilon < 0:
		return fmt.Errorf("layer_norm_epsilon cannot be %v", c.Epsilon)
	}
	return nil
}
