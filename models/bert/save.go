package bert

import (
	"context"
	"errors"
	"fmt"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// Save writes the model as a folder that [Load], the tenon command and transformers read, with its weights as F32.
// To save fine-tuned weights, load the model with [Options.Weights].
//
// The folder must be new or empty, and appears only once it is whole. The tokenizer and the other settings are
// copied from where the model was loaded. For a model with an adapter, use Merge in package models.
func (m *Model) Save(ctx context.Context, folder string) error {
	if m.adapted {
		return fmt.Errorf("a model with an adapter is saved by models.Merge: %w", errors.ErrUnsupported)
	}
	from := m.source
	from.Context = ctx
	config, err := from.EditableConfig()
	if err != nil {
		return err
	}
	// transformers loads the weights as this type.
	for _, key := range []string{"dtype", "torch_dtype"} {
		if config[key] != nil {
			config[key] = "float32"
		}
	}
	if m.kind.NewHead {
		m.describeHead(config)
	}
	weights := map[string]tenon.Tensor{}
	layout := m.layoutOfClass(&m.network)
	for name, t := range m.Weights() {
		weights[layout.Original(name)] = t
	}
	return from.SaveAs(folder, pretrained.Changed{Config: config, Weights: weights, NewHead: m.kind.NewHead})
}

func (m *Model) describeHead(config map[string]any) {
	indices := map[string]int{}
	for i, label := range m.labels {
		indices[label] = i
	}
	config["architectures"] = []string{m.kind.Class}
	config["id2label"] = m.config.LabelNames
	config["label2id"] = indices
	delete(config, "num_labels")
	delete(config, "problem_type")
}
