package llama

import (
	"context"
	"fmt"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/gguf"
	"github.com/tenon-ml/tenon/models/internal/decoder"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

func loadGGUF(ctx context.Context, path string, opts lm.Options) (*lm.Model, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := gguf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	metadata := file.Metadata()
	n, err := decoder.LoadGGUF(path, metadata, pretrained.GGUFWeights(ctx, file, path))
	if err != nil {
		return nil, err
	}
	if err := n.Quantize(ctx, opts.Quantize); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	spec := n.Spec()
	spec.StopTokens = stopTokens(metadata, spec.VocabSize)
	spec.Defaults = pretrained.GGUFDefaults(metadata)
	spec.Tokenizer = func() (*tokenizer.Tokenizer, error) { return tokenizer.FromGGUF(metadata) }
	// Read now, or it would keep the metadata's megabytes of tokens for as long as nobody chats.
	chat, chatErr := tokenizer.ChatTemplateFromGGUF(metadata)
	spec.ChatTemplate = func() (*tokenizer.ChatTemplate, error) { return chat, chatErr }
	spec.Defaults = pretrained.GGUFDefaults(metadata)
	if n.Body.Words.Weight.DType() == tenon.BF16 {
		opts.Compile = append([]tenon.Option{tenon.Precision(tenon.BF16)}, opts.Compile...) // as llama.cpp does
	}
	return pretrained.NewLanguageModel(n, spec, opts)
}
