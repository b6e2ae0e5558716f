// Package lm generates and scores text with a causal language model, whatever its architecture.
// Packages llama and gpt2 load a [Model], and [New] makes one of a [Network] of your own.
//
//	model, err := llama.Load(ctx, "HuggingFaceTB/SmolLM2-135M-Instruct", lm.Options{})
//	for text, err := range model.Complete(ctx, "A tenon is", lm.GenerateOptions{MaxTokens: 40}) {
//		// Check err, then use the next part of the text.
//	}
//
// [Model.Complete] continues a text and [Model.Chat] a conversation, and both yield plain text. [Model.Continue] and
// [Model.Answer] do the same in [Piece] values, which can also have log-probabilities, reasoning and tool calls.
// [Model.Generate] takes and yields token ids, and a [Sequence] gives the logits for a sampler of your own.
//
// To fine-tune a model, differentiate [Model.Loss] by an adapter from [Model.NewAdapter].
package lm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/tokenizer"
)

// Options adjust the loading of a model. The zero value is ready to use.
type Options struct {
	// Quantize, if not 0, is the format to which the matrices are rounded as they load.
	Quantize tenon.BlockFormat

	// Adapter is a LoRA adapter. It is applied beside the weights, and is never rounded.
	Adapter lora.Adapter

	// Progress, if not nil, receives a progress bar for each large download.
	Progress io.Writer

	// Cache adjusts the cache of keys and values.
	Cache CacheOptions

	// Compile holds the options of the model's compiled functions, such as [tenon.Threads].
	Compile []tenon.Option
}

// Spec is what [New] must know of a network besides its arithmetic.
type Spec struct {
	Name          string // recorded in new adapters as their base model; may be empty
	VocabSize     int
	ContextLength int // the most tokens in a sequence

	// Each of the Layers keeps, for a token, Groups keys and values of HeadWidth numbers.
	Layers, Groups, HeadWidth int
	// LayerCaches, if not empty, replaces those three, for a network whose layers differ.
	LayerCaches []LayerCache
	// Cache sets the size and the type of the cache. Its DType is F32 by default.
	Cache CacheOptions
	// LongAfter, if not 0, is the length past which the network computes all of a sequence differently, as LongRoPE
	// does with its second set of frequencies. [Step.Long] marks the tokens of such a sequence, and one that grows
	// past this length is computed again from its start.
	LongAfter int

	StopTokens []int32

	// These may be nil. Each is called at most once, when it is first needed.
	Tokenizer    func() (*tokenizer.Tokenizer, error)
	ChatTemplate func() (*tokenizer.ChatTemplate, error)
	Defaults     func() (GenerateOptions, error)
}

// A Model is a language model with its tokenizer. It is safe for use
// by many goroutines at once, which share its weights, its cache and its steps.
type Model struct {
	generation

	spec      Spec
	network   Network
	layers    []LayerCache
	scheduler *scheduler
	logits    *tenon.Func[tenon.Tensor, tenon.Tensor]
}

// New makes a model of a network of your own. The options are those of its compiled functions.
func New(network Network, spec Spec, opts ...tenon.Option) (*Model, error) {
	if network == nil || min(spec.VocabSize, spec.ContextLength) < 1 {
		return nil, errSpec
	}
	layers, err := spec.layerCaches()
	if err != nil {
		return nil, err
	}
	logits := tenon.Compile(func(states tenon.Tensor) tenon.Tensor {
		return network.Logits(states).Permute(Seq, Vocab)
	}, opts...)
	spec.Cache.DType = cmp.Or(spec.Cache.DType, tenon.F32)
	l, err := newLayout(layers, spec.ContextLength, spec.Cache)
	if err != nil {
		return nil, err
	}
	spec.ContextLength, l.longAfter = l.contextLength, spec.LongAfter
	spec.StopTokens = slices.Clone(spec.StopTokens)
	spec.Tokenizer = once(spec.Tokenizer, errors.New("the model has no tokenizer"))
	spec.ChatTemplate = once(spec.ChatTemplate, tokenizer.ErrNoChatTemplate)
	scheduler := newScheduler(newRunner(network, l, opts))
	return &Model{spec: spec, network: network, layers: layers, scheduler: scheduler, logits: logits}, nil
}

func once[T any](load func() (*T, error), absent error) func() (*T, error) {
	if load == nil {
		return func() (*T, error) { return nil, absent }
	}
	return sync.OnceValues(load)
}

// VocabSize returns the number of logits for each position.
func (m *Model) VocabSize() int { return m.spec.VocabSize }

// ContextLength returns the most tokens that a sequence may have.
func (m *Model) ContextLength() int { return m.spec.ContextLength }

// StopTokens returns the tokens with which the model ends a text.
func (m *Model) StopTokens() []int32 { return slices.Clone(m.spec.StopTokens) }

// Tokenizer returns the model's tokenizer. A model that lacks one still works on ids.
func (m *Model) Tokenizer() (*tokenizer.Tokenizer, error) { return m.spec.Tokenizer() }

// ChatTemplate returns the model's template, or an error that matches [tokenizer.ErrNoChatTemplate].
func (m *Model) ChatTemplate() (*tokenizer.ChatTemplate, error) { return m.spec.ChatTemplate() }

// ErrContextLength is the error for a sequence that is longer than [Model.ContextLength].
var ErrContextLength = errors.New("past the context length")

// checkTokens reports why ids cannot follow so many tokens.
func (m *Model) checkTokens(before int, ids []int32) error {
	if len(ids) == 0 {
		return fmt.Errorf("there are no tokens to read: %w", tenon.ErrValue)
	}
	if total := before + len(ids); total > m.spec.ContextLength {
		return fmt.Errorf("%d tokens are %w of %d", total, ErrContextLength, m.spec.ContextLength)
	}
	if least, most := slices.Min(ids), slices.Max(ids); least < 0 || int(most) >= m.spec.VocabSize {
		outside := cmp.Or(min(least, 0), most)
		return fmt.Errorf("token %d is not in a vocabulary of %d: %w", outside, m.spec.VocabSize, tenon.ErrIndex)
	}
	return nil
}
