package seq2seq

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/internal/decoding"
	"github.com/tenon-ml/tenon/models/internal/interrupt"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/tokenizer"
)

// A Classifier labels texts with a BartForSequenceClassification. It is safe for use by many goroutines at once.
type Classifier struct {
	network   *bartClassifier
	scores    *tenon.Func[classifierInput, tenon.Tensor]
	labels    []string
	tokenizer *tokenizer.Tokenizer
	maxTokens int
	long      bert.LongTexts
}

// ClassifierOptions adjust [LoadClassifier]. The zero value is ready to use.
type ClassifierOptions struct {
	// LongTexts says what becomes of a text that is too long. By default it is a [*bert.TooLongError].
	LongTexts bert.LongTexts

	// Adapter is a LoRA adapter for the model's linear layers.
	Adapter lora.Adapter

	// Progress, if not nil, receives a progress bar for each large download.
	Progress io.Writer

	// Compile holds the options of the compiled function, such as [tenon.OnDevice].
	Compile []tenon.Option
}

// LoadClassifier is [Load] for a model that labels texts, such as facebook/bart-large-mnli.
func LoadClassifier(ctx context.Context, name string, opts ClassifierOptions) (*Classifier, error) {
	folder, _, err := open(ctx, name, "classify", opts.Progress)
	if err != nil {
		return nil, err
	}
	c := &Classifier{long: opts.LongTexts}
	c.tokenizer, err = folder.Tokenizer(tokenizer.LoadOptions{})
	if err != nil {
		return nil, err
	}
	c.network, err = readBARTClassifier(folder, opts.Adapter)
	if err != nil {
		return nil, err
	}
	c.maxTokens, err = readMaxTokens(folder, c.network.body.config.Positions)
	if err != nil {
		return nil, err
	}
	c.labels, err = c.network.config.Names()
	if err != nil {
		return nil, err
	}
	c.scores = tenon.Compile(c.network.scores, opts.Compile...)
	return c, ctx.Err()
}

// readMaxTokens returns the lesser of the tokenizer's limit and the number of positions.
func readMaxTokens(folder pretrained.Folder, positions int) (int, error) {
	var c struct {
		Limit float64 `json:"model_max_length"` // 1e30 if there is none
	}
	err := folder.OptionalJSON("tokenizer_config.json", &c)
	if c.Limit >= 1 && c.Limit < float64(positions) {
		return int(c.Limit), err
	}
	return positions, err
}

// Classify returns every label for each text, the best first, with scores as [bert.Model.Classify] gives them.
func (c *Classifier) Classify(ctx context.Context, texts []string) ([][]bert.Label, error) {
	// A text that is refused should not wait for the others to run.
	windows := make([][]window, len(texts))
	for i, text := range texts {
		var err error
		windows[i], err = interrupt.Call(ctx, func() ([]window, error) { return c.read(i, text) })
		if err != nil {
			return nil, err
		}
	}
	results := make([][]bert.Label, len(texts))
	for i := range texts {
		labels := make([]bert.Label, len(c.labels))
		for _, w := range windows[i] {
			scores, err := c.run(ctx, w.ids)
			if err != nil {
				return nil, err
			}
			for class, score := range scores {
				labels[class].Label = c.labels[class]
				labels[class].Score += w.share * score
			}
		}
		slices.SortStableFunc(labels, func(a, b bert.Label) int { return cmp.Compare(b.Score, a.Score) })
		results[i] = labels
	}
	return results, nil
}

// A window is a text, or one part of a long one.
type window struct {
	ids   []int32
	share float32 // of the text's tokens
}

// framingTokens counts the <s> and </s> around a text.
const framingTokens = 2

func (c *Classifier) read(index int, text string) ([]window, error) {
	if !utf8.ValidString(text) {
		return nil, fmt.Errorf("text %d is not valid UTF-8: %w", index, tenon.ErrValue)
	}
	var options tokenizer.EncodeOptions
	if c.long == bert.Truncate {
		options.MaxLength = c.maxTokens
	}
	encoding, err := c.tokenizer.Encode(text, options)
	ids := encoding.IDs
	switch {
	case err != nil:
		return nil, err
	case len(ids) <= c.maxTokens:
		return []window{{ids, 1}}, nil
	case c.long != bert.Average || c.maxTokens <= framingTokens:
		return nil, &bert.TooLongError{Index: index, Tokens: len(ids), MaxTokens: c.maxTokens}
	}
	opening, words, closing := ids[:1], ids[1:len(ids)-1], ids[len(ids)-1:]
	var windows []window
	for part := range slices.Chunk(words, c.maxTokens-framingTokens) {
		windows = append(windows, window{slices.Concat(opening, part, closing), float32(len(part)) / float32(len(words))})
	}
	return windows, nil
}

func (c *Classifier) run(ctx context.Context, ids []int32) ([]float32, error) {
	config := c.network.config
	if len(ids) == 0 || ids[len(ids)-1] != config.End {
		return nil, fmt.Errorf("the tokenizer does not end a text with eos_token_id %d", config.End)
	}
	if err := decoding.CheckTokens("token", c.network.body.config.Vocab, ids...); err != nil {
		return nil, err
	}
	size := len(ids)
	if c.scores.Device() != tenon.DefaultDevice() {
		size = min(roomFor(size), c.maxTokens) // a device compiles for each size
	}
	// The decoder reads the same tokens, one position later.
	started := make([]int32, 1+size)
	started[0] = config.Start
	copy(started[1:], ids)
	scores, err := c.scores.Call(ctx, classifierInput{
		IDs: tenon.FromSlice(started[1:]), Shifted: tenon.FromSlice(started[:size]),
		Length: tenon.Scalar(int32(len(ids))), End: tenon.Scalar(int32(len(ids) - 1)),
	})
	if err != nil {
		return nil, err
	}
	defer tenon.Release(scores)
	row := make([]float32, len(c.labels))
	return row, tenon.DataInto(row, scores)
}
