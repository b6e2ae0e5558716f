package bert

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/nn"
)

// A new head starts as in transformers, and the same in every load.
const (
	headDeviation = 0.02
	headSeed      = 1
)

// setLabels makes the model a classifier with these labels, unless it is that already, or its adapter has the head.
func (m *Model) setLabels(labels []string) error {
	names := map[int]any{}
	seen := map[string]bool{}
	for i, label := range labels {
		if seen[label] {
			return fmt.Errorf("the label %.100q is given twice: %w", label, tenon.ErrValue)
		}
		if err := checkUTF8(fmt.Sprint("label ", i), label); err != nil {
			return err
		}
		names[i], seen[label] = label, true
	}
	own, _ := m.config.Names() // a config with gaps in its labels has other ones
	switch {
	case architectures[m.kind.Type] == nil:
		return pretrained.Unsupported("architecture for new labels", m.kind.Type)
	case m.kind.NewHead && m.kind.Labels != len(labels):
		return fmt.Errorf("the adapter's head has %d labels, not %d: %w", m.kind.Labels, len(labels), tenon.ErrValue)
	case m.kind.NewHead:
	case m.hasTextHead() && slices.Equal(own, labels):
		return nil
	default:
		m.kind = m.kind.WithHead("ForSequenceClassification", len(labels))
	}
	m.config.Classes = pretrained.Classes{LabelNames: names, Labels: len(labels)}
	m.startsHead = true
	return nil
}

// startHead provides the head's last layer, and any other that the checkpoint lacks.
func (m *Model) startHead(w *pretrained.Weights) {
	rng := tenon.NewRNG(headSeed)
	slots := pretrained.Slots(m.network.Head)
	for _, name := range slices.Sorted(maps.Keys(slots)) {
		shape := slots[name].Shape()
		switch {
		case w.Has(name) && shape.Name(0) != Class:
		case shape.Rank() > 1:
			w.Provide(name, nn.Normal(&rng, shape, headDeviation))
		case strings.HasSuffix(name, ".bias"):
			w.Provide(name, tenon.Full(shape, 0))
		default: // a norm's scale
			w.Provide(name, tenon.Full(shape, 1))
		}
	}
}
