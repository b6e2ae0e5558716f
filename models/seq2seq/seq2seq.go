// Package seq2seq writes one text from another with an encoder-decoder: T5, Flan-T5, mT5 or BART.
//
//	model, err := seq2seq.Load(ctx, "google-t5/t5-small", seq2seq.Options{})
//	prompt := "translate English to German: Good morning"
//	for text, err := range model.Complete(ctx, prompt, seq2seq.GenerateOptions{}) {
//		// Check err, then use the next part of the text.
//	}
//
// [LoadClassifier] reads a BART that labels texts instead.
//
// The weights stay in their stored type, and the activations are F32.
package seq2seq

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/bucket"
	"github.com/tenon-ml/tenon/models/internal/decoding"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/tokenizer"
)

// A Model is an encoder-decoder with its tokenizer. It is safe for use by many goroutines at once.
type Model struct {
	vocabSize, contextLength int

	config  decoding.Config
	encoder *tenon.Func[encoderInput, decoding.Memory]
	decoder *decoding.Decoder

	tokenizer    *tokenizer.Tokenizer
	tokenizerErr error
	closesSpaces bool
}

// Options adjust [Load]. The zero value is ready to use.
type Options struct {
	// Quantize, if not 0, is the format to which the matrices are rounded as they load.
	Quantize tenon.BlockFormat

	// Adapter is a LoRA adapter for the model's linear layers.
	Adapter lora.Adapter

	// Progress, if not nil, receives a progress bar for each large download.
	Progress io.Writer

	// Compile holds the options of the model's compiled functions, such as [tenon.Threads].
	Compile []tenon.Option
}

type network interface {
	decoding.Network
	// encode returns what the decoder's layers see of ids, of which those past length are padding.
	encode(ids, length tenon.Tensor) []decoding.KeysValues
}

type architecture struct {
	network       network
	spec          decoding.Spec
	contextLength int
	unquantized   []string // tables that nothing is multiplied by
}

// Load reads a model from a folder or from the Hugging Face Hub. A model that needs anything this
// package lacks is refused, with an error that names what it is and matches [errors.ErrUnsupported].
func Load(ctx context.Context, name string, opts Options) (*Model, error) {
	folder, kind, err := open(ctx, name, "generate", opts.Progress)
	if err != nil {
		return nil, err
	}
	if kind.Class != "" && !strings.HasSuffix(kind.Class, "ForConditionalGeneration") &&
		!slices.Contains([]string{"BartModel", "T5Model", "MT5Model", "T5WithLMHeadModel"}, kind.Class) {
		return nil, fmt.Errorf("config.json: %w; of this family, only text generators and BART classifiers are run",
			pretrained.Unsupported("architecture", kind.Class))
	}
	a, err := readArchitecture(folder, kind.Type, opts.Adapter)
	if err != nil {
		return nil, err
	}
	m := &Model{vocabSize: a.spec.VocabSize, contextLength: a.contextLength}
	m.config, err = decoding.ReadConfig(folder, m.vocabSize, new(struct{}))
	if err != nil {
		return nil, err
	}
	m.closesSpaces, err = closesSpaces(folder, kind.Type)
	if err != nil {
		return nil, err
	}
	if err := pretrained.Quantize(ctx, a.network, opts.Quantize, a.unquantized...); err != nil {
		return nil, err
	}
	m.encoder = tenon.Compile(func(in encoderInput) decoding.Memory { return in.through(a.network) }, opts.Compile...)
	m.decoder = decoding.New(a.network, a.spec, opts.Compile...)
	// A model without a tokenizer still works on ids, so the error waits.
	m.tokenizer, m.tokenizerErr = folder.Tokenizer(tokenizer.LoadOptions{})
	return m, ctx.Err()
}

// open refuses a model that is not this package's, or not for the task.
func open(ctx context.Context, name, task string, progress io.Writer) (pretrained.Folder, pretrained.Kind, error) {
	folder, err := pretrained.Open(ctx, name, progress)
	if err != nil {
		return folder, pretrained.Kind{}, err
	}
	kind, err := folder.KindFor("seq2seq")
	if err != nil {
		return folder, kind, err
	}
	return folder, kind, kind.Require(task)
}

func openWeights(folder pretrained.Folder, adapter lora.Adapter) (*pretrained.Weights, error) {
	w, err := folder.Weights()
	if err != nil {
		return nil, err
	}
	ownName := func(name string) string { return strings.TrimPrefix(name, "model.") }
	if err := cmp.Or(w.Adapt(adapter), w.Rename(ownName)); err != nil {
		w.Close()
		return nil, err
	}
	// A file may keep any one of the names of a tied table.
	for _, other := range []string{"encoder.embed_tokens.weight", "decoder.embed_tokens.weight", "lm_head.weight"} {
		w.Tie("shared.weight", other)
	}
	return w, nil
}

func readArchitecture(folder pretrained.Folder, kind string, adapter lora.Adapter) (a architecture, err error) {
	w, err := openWeights(folder, adapter)
	if err != nil {
		return a, err
	}
	defer w.Close()
	if kind == "bart" {
		a, err = readBART(folder, w)
	} else {
		a, err = readT5(folder, w, kind)
	}
	if err != nil {
		return a, err
	}
	return a, cmp.Or(w.Fill(a.network), w.CheckAdapted())
}

// ContextLength returns the most tokens that the input may have, and likewise the output.
func (m *Model) ContextLength() int { return m.contextLength }

// Tokenizer returns the model's tokenizer. A model that lacks one still works on ids.
func (m *Model) Tokenizer() (*tokenizer.Tokenizer, error) { return m.tokenizer, m.tokenizerErr }

type encoderInput struct {
	IDs, Length tenon.Tensor
	Room        tenon.Tensor // as long as the memory is to be
}

func (in encoderInput) through(n network) decoding.Memory {
	layers := n.encode(in.IDs.Named(decoding.Seq), in.Length)
	padded := func(t tenon.Tensor) tenon.Tensor {
		shape := t.SymbolicShape().Remove(decoding.Key).Insert(1, decoding.Key.Sized(in.Room.SymbolicSize(0)))
		return tenon.Full(shape, 0).DynamicUpdate(t)
	}
	for i, kv := range layers {
		layers[i] = decoding.KeysValues{Keys: padded(kv.Keys), Values: padded(kv.Values)}
	}
	return decoding.Memory{Layers: layers, Length: in.Length}
}

// leastRoom is the first of the powers of two to which the memory is padded, so that few decoders are compiled.
const leastRoom = 64

func roomFor(tokens int) int { return bucket.Size(tokens, leastRoom, 2) }

func (m *Model) checkTokens(ids []int32) error {
	if len(ids) == 0 {
		return fmt.Errorf("there are no tokens to read: %w", tenon.ErrValue)
	}
	if len(ids) > m.contextLength {
		return fmt.Errorf("%d tokens are %w of %d", len(ids), lm.ErrContextLength, m.contextLength)
	}
	return decoding.CheckTokens("token", m.vocabSize, ids...)
}

// encode gives a run the memory of an input.
func (m *Model) encode(ctx context.Context, run *decoding.Run, input []int32) error {
	if err := m.checkTokens(input); err != nil {
		return err
	}
	room := roomFor(len(input))
	ids := make([]int32, room)
	size := copy(ids, input)
	if m.encoder.Device() != tenon.DefaultDevice() {
		size = min(room, m.contextLength) // a device compiles for each size
	}
	in := encoderInput{tenon.Wrap(ids[:size]), tenon.Scalar(int32(len(input))), tenon.Wrap(ids)}
	memory, err := m.encoder.Call(ctx, in)
	if err == nil {
		run.Reset(memory)
	}
	return err
}

// Logits returns {seq, vocab}: the scores of the token that follows each of output, which is the decoder's
// input and so begins with its start token.
func (m *Model) Logits(ctx context.Context, input, output []int32) (tenon.Tensor, error) {
	if err := m.checkTokens(output); err != nil {
		return tenon.Tensor{}, err
	}
	run := m.decoder.Start()
	defer run.Release()
	if err := m.encode(ctx, run, input); err != nil {
		return tenon.Tensor{}, err
	}
	all := make([]float32, 0, len(output)*m.vocabSize)
	for _, id := range output {
		if err := run.Append(ctx, id); err != nil {
			return tenon.Tensor{}, err
		}
		logits, err := run.Logits(ctx)
		if err != nil {
			return tenon.Tensor{}, err
		}
		all = append(all, logits...)
	}
	return tenon.Wrap(all, len(output), m.vocabSize).Named(lm.Seq, lm.Vocab), nil
}
