package bert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/interrupt"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/tokenizer"
)

// textReader turns a text into the ids that sentence-transformers would give the encoder.
type textReader struct {
	tokenizer *tokenizer.Tokenizer
	prompt    string
	maxTokens int

	opening []int32 // what comes before a text: special tokens, and the prompt
	closing []int32 // the special tokens after it
}

// sequence is the tokens of a text, or of one of its windows.
type sequence struct {
	index int // of the text
	ids   []int32
	share float32 // of the text's tokens that are in this window, or 0 for a text that has no windows
}

// sequences returns a sequence for each text, in order, or several for one that is averaged.
func (r *textReader) sequences(ctx context.Context, texts []string, long LongTexts) ([]sequence, error) {
	texts = slices.Clone(texts) // the work may outlast this call
	return interrupt.Call(ctx, func() ([]sequence, error) {
		all := make([]sequence, 0, len(texts))
		for i, text := range texts {
			sequences, err := r.read(i, text, long)
			if err := cmp.Or(ctx.Err(), err); err != nil {
				return nil, err
			}
			all = append(all, sequences...)
		}
		return all, nil
	})
}

func (r *textReader) read(index int, text string, long LongTexts) ([]sequence, error) {
	// The tokenizer would drop the letters of an older encoding without a word.
	if !utf8.ValidString(text) {
		return nil, fmt.Errorf("text %d is not valid UTF-8: %w", index, tenon.ErrValue)
	}
	var opts tokenizer.EncodeOptions
	if long == Truncate {
		opts.MaxLength = r.maxTokens
	}
	encoding, err := r.tokenizer.Encode(r.prompt+text, opts)
	if err != nil {
		return nil, err
	}
	if len(encoding.IDs) <= r.maxTokens {
		return []sequence{{index: index, ids: encoding.IDs}}, nil
	}
	if long == Average {
		if windows := r.windows(index, encoding.IDs); windows != nil {
			return windows, nil
		}
	}
	return nil, &TooLongError{Index: index, Tokens: len(encoding.IDs), MaxTokens: r.maxTokens}
}

// findFrame sets r.opening and r.closing.
func (r *textReader) findFrame() error {
	empty, emptyErr := r.tokenizer.Encode("", tokenizer.EncodeOptions{MaxLength: r.maxTokens})
	word, wordErr := r.tokenizer.Encode("a", tokenizer.EncodeOptions{})
	prompted, promptErr := r.tokenizer.Encode(r.prompt, tokenizer.EncodeOptions{})
	if err := cmp.Or(emptyErr, wordErr, promptErr); err != nil {
		return err
	}
	if len(empty.IDs) == 0 {
		return errors.New("tokenizer.json puts no [CLS] or [SEP] around a text")
	}
	r.closing = empty.IDs[commonPrefix(empty.IDs, word.IDs):]
	r.opening = prompted.IDs[:len(prompted.IDs)-len(r.closing)]
	return nil
}

// tokenizerSettings is tokenizer_config.json, or the part of sentence_bert_config.json that overrides it.
type tokenizerSettings struct {
	MaxLength      float64 `json:"model_max_length"` // 1e30 stands for none
	TruncationSide string  `json:"truncation_side"`
}

// transformerSettings is sentence_bert_config.json.
type transformerSettings struct {
	MaxLength    float64           `json:"max_seq_length"`
	Lower        bool              `json:"do_lower_case"`
	Tokenizer    tokenizerSettings `json:"processor_kwargs"`
	OldTokenizer tokenizerSettings `json:"tokenizer_args"`
	Task         string            `json:"transformer_task"`
	Output       string            `json:"module_output_name"`
	Processing   map[string]any    `json:"processing_kwargs"`
}

func readTextReader(from source, c *config, prompt string) (*textReader, error) {
	var base tokenizerSettings
	if err := from.optionalJSON("tokenizer_config.json", &base); err != nil {
		return nil, err
	}
	s := transformerSettings{Task: "feature-extraction", Output: "token_embeddings"}
	if err := from.optionalJSON("sentence_bert_config.json", &s); err != nil {
		return nil, err
	}
	switch side := cmp.Or(s.Tokenizer.TruncationSide, s.OldTokenizer.TruncationSide, base.TruncationSide, "right"); {
	case side != "right":
		return nil, pretrained.Unsupported("truncation_side", side)
	case s.Task != "feature-extraction":
		return nil, pretrained.Unsupported("transformer_task", s.Task)
	case s.Output != "token_embeddings":
		return nil, pretrained.Unsupported("module_output_name", s.Output)
	case len(s.Processing) > 0:
		return nil, pretrained.Unsupported("setting", "processing_kwargs")
	}
	most := float64(c.Positions)
	limit := min(cmp.Or(s.Tokenizer.MaxLength, s.OldTokenizer.MaxLength, s.MaxLength, base.MaxLength, most), most)
	if limit < 2 {
		return nil, fmt.Errorf("a limit of %v tokens (max_seq_length or model_max_length) leaves no room for text",
			limit)
	}
	tok, err := interrupt.Call(from.ctx, func() (*tokenizer.Tokenizer, error) { return readTokenizer(from, s.Lower) })
	if err != nil {
		return nil, err
	}
	r := &textReader{tokenizer: tok, prompt: prompt, maxTokens: int(limit)}
	return r, r.findFrame()
}

func readTokenizer(from source, lower bool) (*tokenizer.Tokenizer, error) {
	path, err := from.locate(from.ctx, "tokenizer.json")
	if err != nil {
		return nil, err
	}
	var overrides struct {
		Settings    map[string]any `json:"processor_kwargs"`
		OldSettings map[string]any `json:"tokenizer_args"`
	}
	if err := from.optionalJSON("sentence_bert_config.json", &overrides); err != nil {
		return nil, err
	}
	settings := map[string]any{}
	maps.Copy(settings, overrides.OldSettings)
	maps.Copy(settings, overrides.Settings)
	return tokenizer.LoadWith(path, tokenizer.LoadOptions{Settings: settings, Lowercase: lower})
}
