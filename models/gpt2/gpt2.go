// Package gpt2 loads GPT-2 and the models of its architecture. Package [lm] runs them.
//
//	model, err := gpt2.Load(ctx, "openai-community/gpt2", lm.Options{})
//
// The weights stay in their stored type, and the activations are F32.
package gpt2

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/adapt"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lm"
)

// Load reads a model from a folder or from the Hugging Face Hub. A model that needs anything this
// package lacks is refused, with an error that names what it is and matches [errors.ErrUnsupported].
func Load(ctx context.Context, name string, opts lm.Options) (*lm.Model, error) {
	folder, err := pretrained.Open(ctx, name, opts.Progress)
	if err != nil {
		return nil, err
	}
	if _, err := folder.KindFor("gpt2"); err != nil {
		return nil, err
	}
	c := defaultConfig
	if err := cmp.Or(folder.Config(&c), c.check()); err != nil {
		return nil, err
	}
	n, err := readNetwork(folder, c)
	if err != nil {
		return nil, err
	}
	if err := pretrained.Quantize(ctx, n, opts.Quantize, "wpe.weight"); err != nil {
		return nil, err
	}
	spec := lm.Spec{
		VocabSize: c.Vocab, ContextLength: c.Positions,
		Layers: c.Layers, Groups: c.Heads, HeadWidth: c.Width / c.Heads,
	}
	return folder.LanguageModel(n, spec, opts)
}

func readNetwork(folder pretrained.Folder, c config) (*network, error) {
	w, err := folder.Weights()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if err := w.Rename(ownName); err != nil {
		return nil, err
	}
	w.Adjust = func(name string, t tenon.Tensor) tenon.Tensor {
		if isTransposed(name) {
			return t.Permute()
		}
		return t
	}
	if c.Tied {
		w.Tie("wte.weight", "lm_head.weight")
	}
	n := newNetwork(c, !c.Tied || w.Has("lm_head.weight"))
	return n, w.Fill(n)
}

func ownName(stored string) string { return strings.TrimPrefix(stored, "transformer.") }

// isTransposed is true of the blocks' matrices, which are stored as {in, out}.
func isTransposed(name string) bool { return strings.HasPrefix(name, "h.") }

// Layout implements [adapt.Adaptable].
func (n *network) Layout() adapt.Layout {
	n.Head = n.Head.TiedTo(n.Words) // an adapter changes either without the other
	l := adapt.Of(n)
	l.Task, l.Own, l.Transposed = "CAUSAL_LM", ownName, isTransposed
	l.Original = func(name string) string {
		if name == "lm_head.weight" {
			return name
		}
		return "transformer." + name
	}
	return l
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
	case layer.Activations[c.Activation] == nil:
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
