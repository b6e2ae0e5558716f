package bert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/interrupt"
	"github.com/tenon-ml/tenon/tokenizer"
)

// textReader turns a text into the ids that sentence-transformers would give the encoder.
type textReader struct {
	tokenizer *tokenizer.Tokenizer
	prompt    string
	maxTokens int
	segments  bool // whether the model is told which text of a pair a token is from
	wordPiece bool

	opening []int32 // what comes before a text: special tokens, and the prompt
	closing []int32 // the special tokens after it
}

// sequence is the tokens of a text or a pair, or of one of its windows.
type sequence struct {
	index int // of the text
	ids   []int32
	types []int32          // nil if all are 0
	spans []tokenizer.Span // only for the tasks that point into the text
	share float32          // of the text's tokens that are in this window, or 0 unless windows are averaged
}

func (r *textReader) sequenceOf(e tokenizer.Encoding) sequence {
	s := sequence{ids: e.IDs, spans: e.Spans}
	if r.segments && slices.Contains(e.TypeIDs, 1) {
		s.types = e.TypeIDs
	}
	return s
}

// A reading gives the sequences for one of a call's texts.
type reading func(index int, text string) ([]sequence, error)

// readEach returns the sequences that read gives for each text, in order.
func readEach(ctx context.Context, texts []string, read reading) ([]sequence, error) {
	texts = slices.Clone(texts) // the work may outlast this call
	return interrupt.Call(ctx, func() ([]sequence, error) {
		all := make([]sequence, 0, len(texts))
		for i, text := range texts {
			if err := checkUTF8(fmt.Sprint("text ", i), text); err != nil {
				return nil, err
			}
			sequences, err := read(i, text)
			if err := cmp.Or(ctx.Err(), err); err != nil {
				return nil, err
			}
			for _, s := range sequences {
				s.index = i
				all = append(all, s)
			}
		}
		return all, nil
	})
}

// checkUTF8 refuses an older encoding, whose letters the tokenizer would drop without a word.
func checkUTF8(what, text string) error {
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return fmt.Errorf("%s is UTF-16, and not valid UTF-8: %w", what, tenon.ErrValue)
	}
	if !utf8.ValidString(text) {
		return fmt.Errorf("%s is not valid UTF-8: %w", what, tenon.ErrValue)
	}
	return nil
}

// sequences returns a sequence for each text, in order, or several for one that is averaged.
func (r *textReader) sequences(ctx context.Context, texts []string, long LongTexts) ([]sequence, error) {
	return readEach(ctx, texts, func(i int, text string) ([]sequence, error) { return r.read(i, text, long) })
}

func (r *textReader) options(long LongTexts) tokenizer.EncodeOptions {
	if long == Truncate {
		return tokenizer.EncodeOptions{MaxLength: r.maxTokens}
	}
	return tokenizer.EncodeOptions{}
}

func (r *textReader) read(index int, text string, long LongTexts) ([]sequence, error) {
	encoding, err := r.tokenizer.Encode(r.prompt+text, r.options(long))
	if err != nil {
		return nil, err
	}
	if len(encoding.IDs) <= r.maxTokens {
		return []sequence{r.sequenceOf(encoding)}, nil
	}
	if long == Average {
		if windows := r.windows(encoding.IDs); windows != nil {
			return windows, nil
		}
	}
	return nil, &TooLongError{Index: index, Tokens: len(encoding.IDs), MaxTokens: r.maxTokens}
}

func (r *textReader) readPair(index int, first, second string, long LongTexts) ([]sequence, error) {
	first = r.prompt + first
	encoding, err := r.tokenizer.EncodePair(first, second, r.options(long))
	if err != nil {
		return nil, err
	}
	if len(encoding.IDs) <= r.maxTokens {
		return []sequence{r.sequenceOf(encoding)}, nil
	}
	if long == Average {
		if windows, err := r.pairWindows(first, second, len(encoding.IDs)); windows != nil || err != nil {
			return windows, err
		}
	}
	return nil, &TooLongError{Index: index, Tokens: len(encoding.IDs), MaxTokens: r.maxTokens}
}

// setPrompt also finds r.opening and r.closing.
func (r *textReader) setPrompt(prompt string) error {
	empty, emptyErr := r.tokenizer.Encode("", tokenizer.EncodeOptions{MaxLength: r.maxTokens})
	word, wordErr := r.tokenizer.Encode("a", tokenizer.EncodeOptions{})
	prompted, promptErr := r.tokenizer.Encode(prompt, tokenizer.EncodeOptions{})
	if err := cmp.Or(checkUTF8("the prompt", prompt), emptyErr, wordErr, promptErr); err != nil {
		return err
	}
	if len(empty.IDs) == 0 {
		return errors.New("the tokenizer puts no [CLS] or [SEP] around a text")
	}
	r.prompt, r.closing = prompt, empty.IDs[commonPrefix(empty.IDs, word.IDs):]
	r.opening = prompted.IDs[:len(prompted.IDs)-len(r.closing)]
	return nil
}
