// Package bert runs BERT encoders, and the sentence-transformers models built on them.
//
//	model, err := bert.Load(ctx, "sentence-transformers/all-MiniLM-L6-v2", bert.Options{})
//	vectors, err := model.Embed(ctx, []string{"A fox.", "A dog."})
//
// To fine-tune one, differentiate [Model.Apply] by [Model.Weights].
// It computes in F32, whatever the type of the weights. The network is in encoder.go.
package bert

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/safetensors"
)

// A Model is a BERT encoder with its tokenizer and pooling. Make one with [Load].
// It is safe for use by many goroutines at once.
type Model struct {
	config  *config
	text    *textReader
	encoder encoder
	pooler  *pooler
	long    LongTexts
	encode  *tenon.Func[anyInput, tenon.Tensor]
	pool    *tenon.Func[states, tenon.Tensor]

	onCPU  bool
	unpack *tenon.Func[packedStates, tenon.Tensor]
}

// Options adjust [Load]. The zero value is ready to use.
type Options struct {
	// Weights, if not nil, take the place of the stored ones of the same names: see [Model.Weights].
	Weights map[string]tenon.Tensor

	// LongTexts says what becomes of a text of more than [Model.MaxTokens] tokens. By default it is an error.
	LongTexts LongTexts

	// Progress, if not nil, receives a progress bar for each large download.
	Progress io.Writer

	// Compile holds the options of the model's compiled functions, such as [tenon.Threads].
	Compile []tenon.Option
}

// Load reads a model from a folder or from the Hugging Face Hub, as [hub.Open] finds it.
// A model that needs anything this package lacks is refused, with an error that names
// what it is and matches [errors.ErrUnsupported].
func Load(ctx context.Context, name string, opts Options) (*Model, error) {
	if opts.LongTexts < Refuse || opts.LongTexts > Average {
		return nil, fmt.Errorf("LongTexts is %d, not Refuse, Truncate or Average: %w", opts.LongTexts, tenon.ErrValue)
	}
	files, err := hub.Open(ctx, name, hub.Options{Progress: opts.Progress})
	if err != nil {
		return nil, err
	}
	return load(source{ctx: ctx, model: files}, opts)
}

func load(root source, opts Options) (*Model, error) {
	modules, err := readModules(root)
	if err != nil {
		return nil, err
	}
	from := root.in(modules[0].Path)
	c, err := readConfig(from)
	if err != nil {
		return nil, err
	}
	settings, err := readSettings(root)
	if err != nil {
		return nil, err
	}
	pooler, err := readPooler(root, modules[1:], c.Width, settings)
	if err != nil {
		return nil, err
	}
	text, err := readTextReader(from, c, settings.prompt())
	if err != nil {
		return nil, err
	}
	stored, e, err := loadWeights(from, encoder{Layers: make([]block, c.Layers)},
		safetensors.LoadOptions{Sizes: c.sizes(), Rename: currentName})
	if err != nil {
		return nil, err
	}
	e.Words = stored.Words // only the rows that are looked up need widening
	e, err = e.with(opts.Weights)
	if err != nil {
		return nil, err
	}
	encode := func(in anyInput) tenon.Tensor {
		if in.Packed != nil {
			return e.applyPacked(pass{config: c}, *in.Packed)
		}
		return e.apply(pass{config: c}, in.Padded.completed())
	}
	m := &Model{
		config: c, text: text, encoder: e, pooler: pooler, long: opts.LongTexts,
		encode: tenon.Compile(encode, opts.Compile...),
		pool:   tenon.Compile(pooler.apply, opts.Compile...),
		unpack: tenon.Compile(packedStates.padded, opts.Compile...),
	}
	m.onCPU = m.runsOnCPU()
	return m, nil
}

var oldNames = strings.NewReplacer("LayerNorm.gamma", "LayerNorm.weight", "LayerNorm.beta", "LayerNorm.bias")

// currentName serves checkpoints that have a task's head, or were converted from TensorFlow.
func currentName(name string) string { return oldNames.Replace(strings.TrimPrefix(name, "bert.")) }

// Input is a batch of token sequences. Its tensors hold integers, and need no names.
type Input struct {
	// IDs is {batch, seq}. Shorter sequences are padded at the end, with any id.
	IDs tenon.Tensor
	// TypeIDs is {batch, seq}, or absent if all tokens are of the first segment.
	TypeIDs tenon.Tensor
	// Lengths is {batch}: the number of tokens before the padding. It is absent if there is none.
	Lengths tenon.Tensor
}

func (in Input) completed() Input {
	in.IDs = named(in.IDs, Batch, Seq)
	if in.TypeIDs == (tenon.Tensor{}) {
		in.TypeIDs = tenon.Scalar(0)
	} else {
		in.TypeIDs = named(in.TypeIDs, Batch, Seq)
	}
	if in.Lengths != (tenon.Tensor{}) {
		in.Lengths = named(in.Lengths, Batch)
	}
	return in
}

// named orders t's axes by their names if it has these, and otherwise gives it them.
func named(t tenon.Tensor, names ...tenon.Axis) tenon.Tensor {
	if ordered := t.Permute(names...); ordered.Err() == nil {
		return ordered
	}
	return t.Named(names...)
}

// Encode returns the last layer's state for each token, as {batch, seq, d}.
// The states of padding mean nothing, and on the CPU they cost nothing: the texts are packed end to end.
func (m *Model) Encode(ctx context.Context, in Input) (tenon.Tensor, error) {
	if m.onCPU {
		if packed, rows, ok := pack(ctx, in); ok {
			return m.encodeWithoutPadding(ctx, packed, rows)
		}
	}
	return m.encode.Call(ctx, anyInput{Padded: in})
}

// Width returns the length of the vectors that [Model.Embed] returns.
func (m *Model) Width() int { return m.pooler.width }

// MaxTokens returns the most tokens, special ones included, that the model reads at once. See [LongTexts].
func (m *Model) MaxTokens() int { return m.text.maxTokens }
