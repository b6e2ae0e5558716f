package bert

import (
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/adapt"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lora"
)

// NewAdapter returns an adapter to train, which changes nothing yet. As in PEFT, it holds a copy of any classifier.
func (m *Model) NewAdapter(rng *tenon.RNG, config lora.Config) (lora.Adapter, error) {
	return m.layout(&m.network).New(rng, config, m.name)
}

// ApplyAdapter is [Model.Apply] with an adapter in place of weights. An rng also turns on the adapter's dropout.
func (m *Model) ApplyAdapter(adapter lora.Adapter, in Input, rng *tenon.RNG) Output {
	n := layer.Clone(m.network)
	if err := m.layout(&n).Attach(adapter, rng); err != nil {
		return failedOutput(err)
	}
	return m.apply(n, in, rng)
}

func (m *Model) layout(n *network) adapt.Layout {
	if m.kind.Type == "nomic_bert" {
		return withNomicNames(m.layoutOfClass(n))
	}
	return m.layoutOfClass(n)
}

// layoutOfClass gives the names of transformers' class for the model's head, or else of its bare encoder.
func (m *Model) layoutOfClass(n *network) adapt.Layout {
	l := adapt.Of(n)
	l.Own = m.config.currentName
	l.Unused = func(name string) bool { return n.Head == nil && strings.HasPrefix(name, "pooler.") }
	switch {
	case n.Head == nil:
		l.Task = "FEATURE_EXTRACTION"
		return l
	case m.hasTextHead():
		l.Task, l.Heads = "SEQ_CLS", []string{"classifier"}
	case m.can("answer"):
		l.Task, l.Heads = "QUESTION_ANS", []string{"qa_outputs"}
	default:
		l.Task, l.Heads = "TOKEN_CLS", []string{"classifier"}
	}
	inHead := pretrained.Slots(n.Head)
	l.Original = func(name string) string {
		// All but DeBERTa keep their pooler in the encoder.
		if inHead[name] != nil && (m.config.prefix == "deberta" || !strings.HasPrefix(name, "pooler.")) {
			return name
		}
		return m.config.prefix + "." + name
	}
	return l
}

// fill reads the network's weights. Those that an adapter has whole need not be in the checkpoint.
func (m *Model) fill(from pretrained.Folder, adapter lora.Adapter) error {
	changes, err := adapt.Changes(adapter)
	if err != nil {
		return err
	}
	w, err := from.Weights()
	if err != nil {
		return err
	}
	defer w.Close()
	if err := w.Rename(m.config.currentName); err != nil {
		return err
	}
	if m.startsHead {
		m.startHead(w)
	}
	m.adapted = len(changes) > 0
	for _, c := range changes {
		if c.Replaces() {
			w.Provide(m.config.currentName(c.Weight), c.Whole)
		}
	}
	if err := w.Fill(&m.network); err != nil {
		return err
	}
	return m.layout(&m.network).Attach(adapter, nil)
}
