// Package bert runs text encoders, and the sentence-transformers models built on them: BERT, RoBERTa, XLM-R,
// CamemBERT, DistilBERT, MPNet, ELECTRA, DeBERTa-v2 and v3, ModernBERT and Nomic BERT. It also runs language models
// that sentence-transformers has made into embedders, such as Qwen3-Embedding and EmbeddingGemma.
//
//	model, err := bert.Load(ctx, "sentence-transformers/all-MiniLM-L6-v2", bert.Options{})
//	vectors, err := model.Embed(ctx, []string{"A fox.", "A dog."})
//
// A model's head decides which it can do of [Model.Embed], [Model.Rerank], [Model.Classify], [Model.Entities] and
// [Model.Answer]. The others give an error that matches [errors.ErrUnsupported], and names the right one.
//
// To fine-tune a model, differentiate [Model.Apply] by [Model.Weights], or [Model.ApplyAdapter] by its adapter.
// [Options.Labels] gives it a new head, and [Model.Save] and [Model.Export] write the result.
// It computes in F32, whatever the type of the weights.
package bert

import (
	"context"
	"io"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lora"
)

// A Model is an encoder with its tokenizer, and its pooling or head. Make one with [Load].
// It is safe for use by many goroutines at once.
type Model struct {
	name         string
	source       pretrained.Folder // the encoder's, with no context
	adapted      bool
	startsHead   bool // whether its labels are not the checkpoint's
	skipsModules bool // whether a new head takes the place of all that sentence-transformers added
	kind         pretrained.Kind
	architecture architecture
	config       *config
	settings     settings
	network      network
	pooler       *pooler
	labels       []string
	rankBy       activation // of a reranker's logits
	text         textReader
	long         LongTexts
	progress     func(done, total int) // may be nil
	shared       *batchQueue           // nil unless calls share their batches

	onCPU  bool
	encode *tenon.Func[anyInput, tenon.Tensor]
	finish *tenon.Func[finishing, tenon.Tensor]
	unpack *tenon.Func[states, tenon.Tensor]
}

// Options adjust [Load]. The zero value is ready to use.
type Options struct {
	// Weights, if not nil, take the place of the stored ones of the same names: see [Model.Weights].
	Weights map[string]tenon.Tensor

	// Labels, if not empty, makes the model a classifier of texts with these labels. Unless it is that already, its
	// head's last layer is new, and means nothing until it is trained. If Adapter has a head, they name its outputs.
	Labels []string

	// Adapter is a LoRA adapter to apply. It may bring a head that the checkpoint lacks.
	Adapter lora.Adapter

	// LongTexts says what becomes of a text of more than [Model.MaxTokens] tokens. By default it is an error.
	LongTexts LongTexts

	// Progress, if not nil, receives a progress bar for each large download.
	Progress io.Writer

	// Compile holds the options of the model's compiled functions, such as [tenon.Threads].
	Compile []tenon.Option
}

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
	if absent(in.TypeIDs) {
		in.TypeIDs = tenon.Scalar(0)
	} else {
		in.TypeIDs = named(in.TypeIDs, Batch, Seq)
	}
	if !absent(in.Lengths) {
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
	sequences, ok := m.withoutPadding(ctx, in)
	if !ok {
		return m.encode.Call(ctx, anyInput{Padded: in})
	}
	x, err := m.encode.Call(ctx, anyInput{Packed: pack(sequences, m.config.needsRows, false)})
	if err != nil {
		return x, err
	}
	defer tenon.Release(x)
	return m.unpack.Call(ctx, states{X: x, Rows: rowsOf(sequences, in.completed().IDs.Size(Seq))})
}

// Width returns the length of the vectors that [Model.Embed] returns.
func (m *Model) Width() int { return m.pooler.width }

// MaxTokens returns the most tokens, special ones included, that the model reads at once. See [LongTexts].
func (m *Model) MaxTokens() int { return m.text.maxTokens }

// Tasks returns what the model can do, the most usual first: "embed", "rerank", "classify", "entities" or "answer".
func (m *Model) Tasks() []string { return m.kind.Tasks() }

// Labels returns the names of a classifier's [Output.Logits], in order. Other models have none.
func (m *Model) Labels() []string { return slices.Clone(m.labels) }

// WithProgress returns the same model, except that its tasks call report after each batch, with the number of the
// call's tokens that are done and their total. The reports of one call never overlap.
func (m *Model) WithProgress(report func(done, total int)) *Model {
	other := *m
	other.progress = report
	return &other
}
