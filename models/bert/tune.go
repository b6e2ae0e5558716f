package bert

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// Tokenize returns texts as one batch. A long one is a [*TooLongError], unless the model was loaded with [Truncate].
// Rows are as long as the longest text or, for a model on another device than the CPU, one of a few lengths.
func (m *Model) Tokenize(ctx context.Context, texts []string) (Input, error) {
	return m.inputOf(m.text.sequences(ctx, texts, m.longForRows()))
}

// TokenizePairs is [Model.Tokenize] for texts that the model reads two at a time, such as queries and passages.
func (m *Model) TokenizePairs(ctx context.Context, pairs [][2]string) (Input, error) {
	firsts, seconds := make([]string, len(pairs)), make([]string, len(pairs))
	for i, pair := range pairs {
		firsts[i], seconds[i] = pair[0], pair[1]
	}
	return m.inputOf(readEach(ctx, seconds, func(i int, second string) ([]sequence, error) {
		if err := checkUTF8(fmt.Sprint("text ", i), firsts[i]); err != nil {
			return nil, err
		}
		return m.text.readPair(i, firsts[i], second, m.longForRows())
	}))
}

// longForRows is the model's choice, where a text has only one row.
func (m *Model) longForRows() LongTexts {
	if m.long == Average {
		return Refuse
	}
	return m.long
}

func (m *Model) inputOf(sequences []sequence, err error) (Input, error) {
	if err != nil {
		return Input{}, err
	}
	length := max(longest(sequences), 1)
	if !m.onCPU {
		length = m.roundedLength(sequences)
	}
	return padded(sequences, length), nil
}

// Output is what [Model.Apply] gives. Only what is used gets computed.
type Output struct {
	// States is {batch, seq, d}, as from [Model.Encode].
	States tenon.Tensor
	// Vectors is {batch, d}, as from [Model.Embed].
	Vectors tenon.Tensor
	// Logits is absent unless the model has a head. It is {batch, class} for one that reranks or classifies, and
	// {batch, seq, class} for entities and answers. An answer's two classes are its start and its end.
	Logits tenon.Tensor
}

// Apply is the model as a plain function: it only records the operations, and so can be used
// inside [tenon.Grad] and [tenon.Compile]. A failure is carried by the results.
//
// Each of weights, which may be nil, takes the place of the model's own of that name.
// With an rng it applies the model's dropout to the hidden states, though not to the attention's weights.
func (m *Model) Apply(weights map[string]tenon.Tensor, in Input, rng *tenon.RNG) Output {
	n, err := m.networkWith(weights)
	if err != nil {
		return failedOutput(err)
	}
	return m.apply(n, in, rng)
}

func failedOutput(err error) Output {
	failed := tenon.Failed("Apply", err)
	return Output{failed, failed, failed}
}

func (m *Model) apply(n network, in Input, rng *tenon.RNG) Output {
	in = in.completed()
	if err := in.IDs.Err(); err != nil {
		return failedOutput(err)
	}
	p := paddedPass(m.config, in, rng)
	x := n.Encoder.apply(p)
	if x.Err() != nil {
		return Output{x, x, x}
	}
	s := states{X: x, Lengths: in.Lengths, Skipped: m.skipped()}.completed()
	return Output{x, m.pooler.apply(s).Slice(D, 0, m.Width()), m.logits(n, p, s)}
}

// Weights returns the model's weights as F32, with the names and layouts of a checkpoint of transformers. The
// encoder's have no prefix for the architecture, as in "encoder.layer.0.attention.self.query.weight", and a head's are
// such as "classifier.weight". It copies nothing, and the tensors are the caller's to donate or release.
// Those of sentence-transformers' Dense and LayerNorm modules are not among them.
func (m *Model) Weights() map[string]tenon.Tensor {
	weights := map[string]tenon.Tensor{}
	for name, t := range pretrained.Slots(&m.network) {
		// The extra axis makes this a new tensor, so ending it leaves the model whole.
		weights[name] = t.Cast(tenon.F32).Unsqueeze(0).Reshape(t.Shape().Sizes()...)
	}
	return weights
}

// networkWith returns a copy of the model's network in which weights take the place of its own.
func (m *Model) networkWith(weights map[string]tenon.Tensor) (network, error) {
	if len(weights) == 0 {
		return m.network, nil
	}
	n := layer.Clone(m.network)
	slots := pretrained.Slots(&n)
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		t, slot := weights[name], slots[name]
		switch {
		case slot == nil:
			return n, fmt.Errorf("the model has no weight %q: %w", name, tenon.ErrTree)
		case absent(t):
			continue
		case t.Err() != nil:
			return n, t.Err()
		case t.DType() != tenon.F32:
			return n, fmt.Errorf("weight %q is %v, not f32: %w", name, t.DType(), tenon.ErrDType)
		}
		own := slot.Shape()
		if got := t.Shape().Sizes(); !slices.Equal(got, own.Sizes()) {
			return n, fmt.Errorf("weight %q has sizes %v, not %v: %w", name, got, own.Sizes(), tenon.ErrShape)
		}
		*slot = t.Reshape(own.Sizes()...).Named(own.Names()...)
	}
	return n, nil
}
