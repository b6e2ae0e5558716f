// Package llama loads Llama 2 and 3, SmolLM2, and Qwen 2 and 3, from safetensors or GGUF.
// Package [lm] runs them.
//
// The weights stay in their stored type, and the activations are F32. As in llama.cpp, products with a
// GGUF file's BF16 or quantised weights round them, unless the options include [tenon.Precision] F32.
// The network is in network.go.
package llama

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/safetensors"
)

var architectures = []string{"llama", "qwen2", "qwen3"}

// Load reads a model from a file whose name ends in .gguf, from a folder, or from the Hugging Face Hub.
// A model that needs anything this package lacks is refused, with an error that names
// what it is and matches [errors.ErrUnsupported].
func Load(ctx context.Context, name string, opts lm.Options) (*lm.Model, error) {
	if strings.EqualFold(filepath.Ext(name), ".gguf") {
		return loadGGUF(ctx, name, opts)
	}
	folder, err := pretrained.Open(ctx, name, opts, architectures...)
	if err != nil {
		return nil, err
	}
	c, err := readConfig(folder)
	if err != nil {
		return nil, err
	}
	w := weights{Layers: make([]layer, c.Layers)}
	if err := folder.Weights(&w, safetensors.LoadOptions{Sizes: c.sizes()}); err != nil {
		return nil, err
	}
	if err := w.fit(c, folder.Type); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	n, err := newNetwork(ctx, c, w, c.Rope.rotation(c.HeadWidth), opts.Quantize)
	if err != nil {
		return nil, err
	}
	return folder.Model(n, c.spec(), opts)
}

// fit requires the optional weights that an architecture uses, and drops the others, as transformers does.
func (w *weights) fit(c *config, architecture string) (err error) {
	keepIf := func(used bool, what string, tensors ...*tenon.Tensor) {
		for _, t := range tensors {
			if !used {
				*t = absent
			} else if *t == absent {
				err = fmt.Errorf("the weights are missing %s", what)
			}
		}
	}
	if !c.Tied {
		keepIf(true, `"lm_head.weight"`, &w.Head)
	}
	for i := range w.Layers {
		l, of := &w.Layers[i], fmt.Sprintf(" of layer %d", i)
		qkvBias := c.AttentionBias || architecture == "qwen2"
		keepIf(qkvBias, "an attention bias"+of, &l.Query.Bias, &l.Key.Bias, &l.Value.Bias)
		keepIf(c.AttentionBias && architecture != "qwen2", "the o_proj bias"+of, &l.Mix.Bias)
		keepIf(c.MLPBias && architecture == "llama", "an mlp bias"+of, &l.Gate.Bias, &l.Up.Bias, &l.Down.Bias)
		keepIf(architecture == "qwen3", "q_norm or k_norm"+of, &l.QueryNorm, &l.KeyNorm)
	}
	return err
}

func newNetwork(ctx context.Context, c *config, w weights, r rotation, format tenon.BlockFormat) (*network, error) {
	kept, w, err := pretrained.Prepare(ctx, w, format, func(tenon.Tensor) tenon.Axis { return -1 })
	if w.Head == absent {
		w.Head = w.Words
	}
	w.Words = kept.Words // only the rows that are looked up need widening
	return &network{w, c, r}, err
}
