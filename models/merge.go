package models

import (
	"context"
	"io"

	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lora"
)

// MergeOptions adjust [Merge]. The zero value is ready to use.
type MergeOptions struct {
	// Progress, if not nil, receives a progress bar for each large download.
	Progress io.Writer
}

// Merge writes a model with an adapter added into its weights, as a new folder that [Load] and transformers read.
// Each weight keeps its type. The model must not be in GGUF.
func Merge(ctx context.Context, name string, adapter lora.Adapter, folder string, opts MergeOptions) error {
	if err := pretrained.CheckVacant(folder); err != nil {
		return err
	}
	source, err := pretrained.OpenSource(ctx, name, opts.Progress)
	if err != nil {
		return err
	}
	if source.IsGGUF() {
		return pretrained.Unsupported("format for merging", "GGUF")
	}
	// This refuses an adapter that does not fit, and reads no large weight.
	if _, err := Load(ctx, name, Options{Adapter: adapter, Progress: opts.Progress}); err != nil {
		return err
	}
	m, err := readMerger(source.Folder, adapter)
	if err != nil {
		return err
	}
	if err := m.merge(adapter); err != nil {
		return err
	}
	changed := pretrained.Changed{Config: m.config, Weights: m.weights, NewHead: m.kind.NewHead}
	return source.SaveAs(folder, changed)
}
