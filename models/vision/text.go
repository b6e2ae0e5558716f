package vision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/internal/interrupt"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/tokenizer"
)

// textTower is the part of the text side that CLIP and SigLIP share.
type textTower struct {
	Words     layer.Table  `safetensors:"embeddings.token_embedding"`
	Positions layer.Table  `safetensors:"embeddings.position_embedding"`
	Blocks    []block      `safetensors:"encoder.layers"`
	Norm      nn.LayerNorm `safetensors:"final_layer_norm"`
}

func newTextTower(c textConfig) *textTower {
	return &textTower{
		Words:     layer.Embedding(sized(c.Vocab), sized(c.Width)),
		Positions: layer.Embedding(sized(c.Positions), sized(c.Width)),
		Blocks:    c.blocks(),
		Norm:      c.norm(),
	}
}

// tokens is a batch of texts.
type tokens struct {
	IDs     tenon.Tensor // {batch, seq}
	Lengths tenon.Tensor // {batch}, or absent if the padding is seen
	Pooled  tenon.Tensor // {batch}: the token that stands for each text, counted through the whole batch
}

func (t *textTower) apply(in tokens, causal bool) tenon.Tensor {
	positions := tenon.Iota(in.IDs.SymbolicShape().Remove(0), 0)
	x := layer.Lookup(t.Words, in.IDs).Add(layer.Lookup(t.Positions, positions))
	for _, b := range t.Blocks {
		x = b.apply(x, false, tenon.AttentionOptions{Causal: causal, KeyLength: in.Lengths})
	}
	return t.Norm.Apply(x.Merge(tenon.Unnamed, 0, 1).Take(0, in.Pooled))
}

// A textSide is what an architecture says of its texts.
type textSide struct {
	embed          func(tokens) tenon.Tensor
	positions      int
	pooled         func(ids []int32) int // nil if texts are padded to all the positions, and the last one is pooled
	logScale, bias tenon.Tensor
	score          func(logits []float32)
}

type textEncoder struct {
	textSide
	run          *tenon.Func[tokens, tenon.Tensor]
	tokenizer    *tokenizer.Tokenizer
	tokenizerErr error // which waits, since images need no tokenizer
	pad          int32
	hidesPadding bool
	truncates    bool
	scale, shift float64
}

func newTextEncoder(from source, side textSide, opts Options) (*textEncoder, error) {
	e := &textEncoder{textSide: side, run: tenon.Compile(side.embed, opts.Compile...)}
	e.truncates = opts.LongTexts == bert.Truncate
	scale, scaleErr := tenon.Item[float64](side.logScale.Cast(tenon.F64).Sum().Exp())
	shift, shiftErr := tenon.Item[float64](side.bias.Cast(tenon.F64).Sum())
	e.scale, e.shift = scale, shift
	e.tokenizer, e.tokenizerErr = from.Tokenizer(tokenizer.LoadOptions{})
	if e.tokenizerErr == nil && side.pooled == nil {
		e.tokenizerErr = e.readPadding(from)
	}
	return e, cmp.Or(scaleErr, shiftErr, from.Context.Err())
}

func (e *textEncoder) readPadding(from source) error {
	c := struct {
		Pad    any      `json:"pad_token"` // a text, or an object with it as content
		Inputs []string `json:"model_input_names"`
	}{Pad: "</s>"}
	if err := from.OptionalJSON("tokenizer_config.json", &c); err != nil {
		return err
	}
	if object, ok := c.Pad.(map[string]any); ok {
		c.Pad = object["content"]
	}
	pad, known := e.tokenizer.ID(fmt.Sprint(c.Pad))
	if !known {
		return fmt.Errorf("the tokenizer lacks its pad_token, %.100v", c.Pad)
	}
	e.pad, e.hidesPadding = pad, c.Inputs == nil || slices.Contains(c.Inputs, "attention_mask")
	return nil
}

// textBatch bounds the memory of a call.
const textBatch = 16

// EmbedTexts returns a vector for each text, as transformers' get_text_features does for CLIP and SigLIP.
// Compare it with an image's by [Model.Similarity]. For a text that is too long, see [Options.LongTexts].
func (m *Model) EmbedTexts(ctx context.Context, texts []string) ([][]float32, error) {
	if m.text == nil {
		return nil, fmt.Errorf("this %s model reads only images; texts and candidate labels need CLIP or SigLIP: %w",
			m.kind.Type, errors.ErrUnsupported)
	}
	vectors := make([][]float32, 0, len(texts))
	for batch := range slices.Chunk(texts, textBatch) {
		before, batch := len(vectors), slices.Clone(batch) // the work may outlast this call
		ids, err := interrupt.Call(ctx, func() ([][]int32, error) { return m.text.tokenize(batch, before) })
		if err != nil {
			return nil, err
		}
		out, err := m.text.run.Call(ctx, m.text.padded(ids))
		if err != nil {
			return nil, err
		}
		rows, err := rowsOf(out)
		tenon.Release(out)
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, rows[:len(batch)]...)
	}
	return vectors, nil
}

func (e *textEncoder) tokenize(texts []string, before int) (ids [][]int32, err error) {
	if e.tokenizerErr != nil {
		return nil, e.tokenizerErr
	}
	var opts tokenizer.EncodeOptions
	if e.truncates {
		opts.MaxLength = e.positions
	}
	for i, text := range texts {
		encoding, err := e.tokenizer.Encode(text, opts)
		switch {
		case !utf8.ValidString(text):
			return nil, fmt.Errorf("text %d is not valid UTF-8: %w", before+i, tenon.ErrValue)
		case err != nil:
			return nil, err
		case len(encoding.IDs) == 0:
			return nil, fmt.Errorf("text %d has no tokens: %w", before+i, tenon.ErrValue)
		case len(encoding.IDs) > e.positions:
			return nil, &bert.TooLongError{Index: before + i, Tokens: len(encoding.IDs), MaxTokens: e.positions}
		}
		ids = append(ids, encoding.IDs)
	}
	return ids, nil
}

func (e *textEncoder) padded(texts [][]int32) tokens {
	rows, length := len(texts), e.positions
	if e.run.Device() != tenon.DefaultDevice() {
		rows = roundedUp(rows)
	} else if e.pooled != nil {
		length = len(slices.MaxFunc(texts, func(a, b []int32) int { return len(a) - len(b) }))
	}
	ids, lengths, pooled := slices.Repeat([]int32{e.pad}, rows*length), make([]int32, rows), make([]int32, rows)
	for i, text := range texts {
		lengths[i], pooled[i] = int32(copy(ids[i*length:], text)), int32((i+1)*length-1)
		if e.pooled != nil {
			pooled[i] = int32(i*length + e.pooled(text))
		}
	}
	in := tokens{IDs: tenon.Wrap(ids, rows, length), Pooled: tenon.Wrap(pooled)}
	if e.hidesPadding {
		in.Lengths = tenon.Wrap(lengths)
	}
	return in
}

// Similarity returns the cosine of two of the model's vectors. CLIP and SigLIP apply their learnt scale and bias
// to it, which gives transformers' logits_per_image. It is NaN for vectors of different lengths.
func (m *Model) Similarity(a, b []float32) float32 {
	if len(a) != len(b) {
		return float32(math.NaN())
	}
	var ab, aa, bb float64
	for i := range a {
		x, y := float64(a[i]), float64(b[i])
		ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
	}
	cosine := ab / math.Sqrt(aa*bb)
	if m.text == nil {
		return float32(cosine)
	}
	return float32(cosine*m.text.scale + m.text.shift)
}
