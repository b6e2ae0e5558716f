package models

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/adapt"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lora"
)

// A merger holds a checkpoint while an adapter is added to it.
type merger struct {
	kind    pretrained.Kind
	config  map[string]any
	weights map[string]tenon.Tensor
	stored  map[string]string // the name of each, by its bare name
}

func readMerger(folder pretrained.Folder, adapter lora.Adapter) (*merger, error) {
	kind, err := folder.Kind()
	if err != nil {
		return nil, err
	}
	m := &merger{kind: kind.With(adapter), stored: map[string]string{}}
	m.config, err = folder.EditableConfig()
	if err != nil {
		return nil, err
	}
	if m.kind.NewHead {
		m.config["architectures"] = []string{m.kind.Class}
	}
	if m.kind.Labels != kind.Labels {
		delete(m.config, "id2label")
		delete(m.config, "label2id")
		m.config["num_labels"] = m.kind.Labels
	}
	w, err := folder.Weights()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	m.weights, err = w.All()
	for name := range m.weights {
		m.stored[m.bare(name)] = name
	}
	return m, err
}

// wrappers are the parts of a name that depend on the class that holds a model.
var wrappers = regexp.MustCompile(
	`^((model|language_model|vision_model|transformer|bert|roberta|distilbert|mpnet|electra|deberta|nomic_bert)\.)+`)

func (m *merger) bare(name string) string {
	if m.kind.IsViT() {
		return m.kind.ViTName(name)
	}
	return wrappers.ReplaceAllString(name, "")
}

func (m *merger) merge(adapter lora.Adapter) error {
	changes, err := adapt.Changes(adapter)
	if err != nil {
		return err
	}
	if err := m.untie(changes); err != nil {
		return err
	}
	for _, c := range changes {
		name, found := m.stored[m.bare(c.Weight)]
		switch w := m.weights[name]; {
		case c.Replaces() && found:
			m.weights[name] = c.Whole.Cast(w.DType())
		case c.Replaces():
			m.weights[c.Weight] = c.Whole
		case found:
			change := c.Update.B.MatMul(c.Update.A).MulScalar(c.Update.Scale)
			if c.OfTable || m.kind.Type == "gpt2" && strings.HasPrefix(m.bare(name), "h.") {
				change = change.Permute()
			}
			m.weights[name] = w.Cast(tenon.F32).Add(change).Cast(w.DType())
		case !strings.Contains(c.Weight, "pooler.") && !strings.Contains(c.Weight, "vision_tower."): // which are not run
			return fmt.Errorf("the checkpoint stores it otherwise: %w",
				pretrained.Unsupported("weight for merging", c.Weight))
		}
	}
	return nil
}

// untie gives a decoder's head its own weight, if either that or the embeddings change.
func (m *merger) untie(changes []adapt.Change) error {
	const head = "lm_head.weight"
	words := map[string]string{"llama": "embed_tokens.weight", "gpt2": "wte.weight"}[m.kind.Package()]
	parts := false
	for _, c := range changes {
		parts = parts || m.bare(c.Weight) == head || m.bare(c.Weight) == words
	}
	if words == "" || !parts {
		return nil
	}
	switch {
	case m.stored[head] == "":
		m.stored[head], m.weights[head] = head, m.weights[m.stored[words]]
	case m.stored[words] == "":
		name := map[string]string{"llama": "model.", "gpt2": "transformer."}[m.kind.Package()] + words
		m.stored[words], m.weights[name] = name, m.weights[m.stored[head]]
	}
	m.config["tie_word_embeddings"] = false
	delete(m.config, "tie_embedding") // LFM2's name for it
	if nested, found := m.config["text_config"].(json.RawMessage); found {
		text := map[string]json.RawMessage{}
		if err := json.Unmarshal(nested, &text); err != nil || text == nil {
			return err
		}
		text["tie_word_embeddings"] = json.RawMessage("false")
		m.config["text_config"] = text
	}
	return nil
}
