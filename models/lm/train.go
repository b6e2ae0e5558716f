package lm

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/adapt"
	"github.com/tenon-ml/tenon/models/internal/bucket"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/nn"
)

// An Example is a sequence to learn from.
type Example struct {
	IDs []int32
	// Targets says of each token whether the model is to predict it. If it is nil, they all are.
	// The first never is, since nothing comes before it.
	Targets []bool
}

// A Batch is examples end to end. Its tensors are I32 vectors. On the CPU it has no padding, and
// their sizes may vary from call to call of a compiled function, as long as they are not donated.
//
// For a model that was loaded with [tenon.OnDevice], the sizes are rounded up to a few. The padding
// has Lengths of 0, and Labels of -100, which [Model.Loss] and [nn.CrossEntropy] leave out.
type Batch struct {
	IDs, Positions tenon.Tensor // for each token
	Lengths        tenon.Tensor // for each example
	Rows, Labels   tenon.Tensor // for each target: the place in IDs of the token before it, and its id
}

// NewBatch joins examples for [Model.Loss]. They must have at least one target between them.
func (m *Model) NewBatch(examples ...Example) (Batch, error) {
	var ids, positions, lengths, rows, labels []int32
	for i, e := range examples {
		if err := m.checkTokens(0, e.IDs); err != nil {
			return Batch{}, fmt.Errorf("example %d: %w", i, err)
		}
		if e.Targets != nil && len(e.Targets) != len(e.IDs) {
			return Batch{}, fmt.Errorf("example %d has %d IDs and %d Targets: %w",
				i, len(e.IDs), len(e.Targets), tenon.ErrValue)
		}
		for position, id := range e.IDs {
			if position > 0 && (e.Targets == nil || e.Targets[position]) {
				rows, labels = append(rows, int32(len(ids)-1)), append(labels, id)
			}
			ids, positions = append(ids, id), append(positions, int32(position))
		}
		lengths = append(lengths, int32(len(e.IDs)))
	}
	if len(rows) == 0 {
		return Batch{}, fmt.Errorf("there are no tokens to predict: %w", tenon.ErrValue)
	}
	if m.logits.Device() != tenon.DefaultDevice() {
		tokens := bucket.Size(len(ids), leastBatchTokens, 2)
		targets := bucket.Size(len(rows), tokens/targetShare, targetShare)
		ids, positions, lengths = padded(ids, tokens, 0), padded(positions, tokens, 0), padded(lengths, tokens, 0)
		rows, labels = padded(rows, targets, 0), padded(labels, targets, noLabel)
	}
	return Batch{tenon.Wrap(ids), tenon.Wrap(positions), tenon.Wrap(lengths), tenon.Wrap(rows), tenon.Wrap(labels)}, nil
}

const (
	leastBatchTokens = 64
	// A padded batch has room for a target at each token, or at one in targetShare, since their logits are large.
	targetShare = 4
	noLabel     = -100
)

func padded(values []int32, size int, filling int32) []int32 {
	return append(values, slices.Repeat([]int32{filling}, size-len(values))...)
}

// NewAdapter returns a LoRA adapter to train, which changes nothing yet. A model that [New] made of a network of your
// own takes none, and the error then matches [errors.ErrUnsupported].
func (m *Model) NewAdapter(rng *tenon.RNG, config lora.Config) (lora.Adapter, error) {
	_, l, err := m.adaptable()
	if err != nil {
		return lora.Adapter{}, err
	}
	return l.New(rng, config, m.spec.Name)
}

// adaptable returns a copy of the network, with its layout.
func (m *Model) adaptable() (Network, adapt.Layout, error) {
	if _, ok := m.network.(adapt.Adaptable); !ok {
		return nil, adapt.Layout{}, fmt.Errorf("a %T takes no adapters: %w", m.network, errors.ErrUnsupported)
	}
	network := layer.Clone(m.network)
	return network, network.(adapt.Adaptable).Layout(), nil
}

// ApplyAdapter is the model with an adapter as a plain function: it only records the operations, and so can be used
// inside [tenon.Grad] and [tenon.Compile]. It returns the logits {seq, vocab} for the batch's Rows, and computes no
// others. With an rng it applies the adapter's dropout. A failure is carried by the result.
func (m *Model) ApplyAdapter(adapter lora.Adapter, b Batch, rng *tenon.RNG) tenon.Tensor {
	network, err := m.networkWith(adapter, rng)
	if err != nil {
		return tenon.Failed("ApplyAdapter", err)
	}
	for _, t := range []tenon.Tensor{b.IDs, b.Positions, b.Lengths, b.Rows} {
		if vector := t.Named(Seq); vector.Err() != nil {
			return vector
		}
	}
	states := network.States(m.wholeStep(b))
	return network.Logits(states.Take(Seq, b.Rows.Named(row)).Rename(row, Seq)).Permute(Seq, Vocab)
}

func (m *Model) networkWith(adapter lora.Adapter, rng *tenon.RNG) (Network, error) {
	if len(adapter.Weights) == 0 {
		return m.network, nil
	}
	network, l, err := m.adaptable()
	if err != nil {
		return nil, err
	}
	return network, l.Attach(adapter, rng)
}

// Loss is the mean, over a batch's targets, of the cross-entropy of [Model.ApplyAdapter].
func (m *Model) Loss(adapter lora.Adapter, b Batch, rng *tenon.RNG) tenon.Tensor {
	return nn.CrossEntropy(m.ApplyAdapter(adapter, b, rng), b.Labels.Named(Seq), Vocab, nn.CrossEntropyOptions{})
}
