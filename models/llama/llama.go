// Package llama loads Llama and its relatives from safetensors, GGUF or PyTorch's files: Llama 2 and 3, SmolLM2 and 3,
// Mistral, Mixtral, Phi-3, Gemma 2, 3 and 4, Granite, Qwen 2, 3 and 3.5 with or without experts, and LFM2.
// Of a multimodal checkpoint it reads the language model. Package [lm] runs them.
//
//	model, err := llama.Load(ctx, "HuggingFaceTB/SmolLM2-135M-Instruct", lm.Options{})
//
// The weights stay in their stored type, and the activations are F32. As in llama.cpp, a product with a GGUF file's
// BF16 or quantised weights rounds the activations, unless the options include [tenon.Precision] F32.
package llama

import (
	"context"

	"github.com/tenon-ml/tenon/models/internal/decoder"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lm"
)

// Load reads a model from a file whose name ends in .gguf, from a folder, or from the Hugging Face Hub.
// A quantisation after the name, as in "owner/repo:Q4_K_M", picks one of its GGUF files.
// A model that needs anything this package lacks is refused, with an error that names
// what it is and matches [errors.ErrUnsupported].
func Load(ctx context.Context, name string, opts lm.Options) (*lm.Model, error) {
	source, err := pretrained.OpenSource(ctx, name, opts.Progress)
	if err != nil {
		return nil, err
	}
	if source.IsGGUF() {
		path, err := source.GGUFPath()
		if err != nil {
			return nil, err
		}
		return loadGGUF(ctx, path, opts)
	}
	folder := source.Folder
	kind, err := folder.KindFor("llama")
	if err != nil {
		return nil, err
	}
	c, err := decoder.ReadConfig(folder, kind.Type)
	if err != nil {
		return nil, err
	}
	w, err := folder.Weights()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	n, err := c.Load(w)
	if err != nil {
		return nil, err
	}
	if err := n.Quantize(ctx, opts.Quantize); err != nil {
		return nil, err
	}
	return folder.LanguageModel(n, n.Spec(), opts)
}
