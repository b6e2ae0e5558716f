package bert

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// network holds the weights that can be fine-tuned.
type network struct {
	Encoder encoder
	Head    head // nil for a model whose results come from its pooler
}

// Load reads a model from a folder or from the Hugging Face Hub, as package hub finds it.
// A model that needs anything this package lacks is refused, with an error that names
// what it is and matches [errors.ErrUnsupported].
func Load(ctx context.Context, name string, opts Options) (*Model, error) {
	if opts.LongTexts < Refuse || opts.LongTexts > Average {
		return nil, fmt.Errorf("LongTexts is %d, not Refuse, Truncate or Average: %w", opts.LongTexts, tenon.ErrValue)
	}
	root, err := pretrained.Open(ctx, name, opts.Progress)
	if err != nil {
		return nil, err
	}
	m := &Model{name: root.String(), long: opts.LongTexts}
	from, err := m.readSettings(root, opts)
	if err != nil {
		return nil, err
	}
	m.source = from
	m.source.Context = nil
	text, err := m.readTextReader(from)
	if err != nil {
		return nil, err
	}
	m.text, m.network = *text, m.newNetwork()
	if err := m.fill(from, opts.Adapter); err != nil {
		return nil, err
	}
	m.network, err = m.networkWith(opts.Weights)
	if err != nil {
		return nil, err
	}
	return m, m.compile(opts.Compile)
}

// readSettings finds out what the model is, and returns the encoder's folder.
func (m *Model) readSettings(root pretrained.Folder, opts Options) (from pretrained.Folder, err error) {
	modules, err := readModules(root)
	if err != nil {
		return from, err
	}
	from = root.In(modules[0].Path)
	m.kind, err = from.KindFor("bert")
	if err != nil {
		return from, err
	}
	storedClass := m.kind.Class
	m.kind = m.kind.With(opts.Adapter)
	m.architecture, err = readConfig(from, m.kind)
	if err != nil {
		return from, err
	}
	m.config = m.architecture.common()
	if len(opts.Labels) > 0 {
		if err := m.setLabels(opts.Labels); err != nil {
			return from, err
		}
	}
	// An adapter's copy of a CrossEncoder's own head keeps its settings.
	m.skipsModules = m.startsHead || m.kind.Class != storedClass
	if m.skipsModules {
		modules = modules[:1]
	} else {
		m.settings, err = readSettings(root)
		if err != nil {
			return from, err
		}
	}
	m.pooler, err = readPooler(root, modules[1:], m.config.Width, m.settings)
	if err != nil {
		return from, err
	}
	if m.kind.NewHead && m.kind.Labels != m.config.Labels {
		m.config.Labels, m.config.LabelNames = m.kind.Labels, nil
	}
	m.kind.Labels = m.config.Labels
	switch {
	case m.kind.NewHead:
	case m.pooler.scores && m.pooler.width > 1:
		return from, pretrained.Unsupported("module", "Dense with several scores")
	case m.pooler.scores:
		m.kind.Task = "rerank"
	case len(modules) > 1:
		m.kind.Task = "embed" // sentence-transformers ignores a checkpoint's head
	case modules[0].Type != "" && !m.can("classify"):
		return from, errNoPooling
	}
	if m.can("classify") || m.can("entities") {
		m.labels, err = m.config.Names()
	}
	return from, err
}

func (m *Model) can(task string) bool { return slices.Contains(m.Tasks(), task) }

func (m *Model) hasTextHead() bool { return m.can("classify") }

// newNetwork returns placeholders.
func (m *Model) newNetwork() network {
	n := network{Encoder: m.architecture.newEncoder()}
	switch {
	case m.hasTextHead():
		n.Head = m.architecture.newTextHead()
	case m.can("entities") || m.can("answer"):
		n.Head = m.architecture.newTokenHead(m.can("answer"))
	}
	return n
}

func (m *Model) compile(options []tenon.Option) (err error) {
	if m.can("rerank") {
		class := cmp.Or(m.settings.Activation, m.config.CrossEncoder.Activation, m.config.OldCrossEncoderActivation)
		m.rankBy, err = torchActivation("activation_fn", cmp.Or(class, "torch.nn.Sigmoid"))
	}
	m.encode = tenon.Compile(func(in anyInput) tenon.Tensor {
		if in.Packed != nil {
			return m.network.Encoder.apply(packedPass(m.config, in.Packed))
		}
		return m.network.Encoder.apply(paddedPass(m.config, in.Padded.completed(), nil))
	}, options...)
	m.finish = tenon.Compile(m.result, options...)
	m.unpack = tenon.Compile(states.inRows, options...)
	m.onCPU = m.runsOnCPU()
	return err
}
