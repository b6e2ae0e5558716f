package tokenizer

import (
	"fmt"
	"strings"
)

// DecodeOptions adjust decoding. The zero value keeps every token.
type DecodeOptions struct {
	// SkipSpecial leaves out the special tokens, such as [CLS], wherever they are.
	SkipSpecial bool
}

// Decode returns the text that ids stand for. It cannot restore what normalising removed,
// such as case and accents. Bytes that make no character become U+FFFD.
// An id that has no token is an error.
func (t *Tokenizer) Decode(ids []int32, opts DecodeOptions) (string, error) {
	s := t.NewStream(opts)
	text, err := s.Add(ids...)
	return text + s.Flush(), err
}

// A Stream decodes ids as a model produces them. Its pieces of text never split a character, and
// together are what [Tokenizer.Decode] gives for all the ids. It is for one goroutine at a time.
//
// Many tokenizers drop the space before the first word. To keep it in the continuation
// of a prompt, Add the prompt's ids first, Flush, and discard both results.
type Stream struct {
	tokenizer   *Tokenizer
	skipSpecial bool
	steps       []decodeStep
	position    int
}

// NewStream starts to decode a text.
func (t *Tokenizer) NewStream(opts DecodeOptions) *Stream {
	s := &Stream{tokenizer: t, skipSpecial: opts.SkipSpecial}
	for _, start := range t.decoder.steps {
		s.steps = append(s.steps, start())
	}
	return s
}

// Add returns the text that ids complete, which may be none. An id that has
// no token is an error, and then the Stream is as it was before the call.
func (s *Stream) Add(ids ...int32) (string, error) {
	tokens := make([]string, 0, len(ids))
	for i, id := range ids {
		token, ok := s.tokenizer.Token(id)
		if !ok {
			return "", fmt.Errorf("tokenizer: id %d at position %d is not in the vocabulary", id, s.position+i)
		}
		if !s.skipSpecial || !s.tokenizer.added.special[token] {
			tokens = append(tokens, token)
		}
	}
	s.position += len(ids)
	return s.run(tokens, false), nil
}

// Flush returns the text that is still held back. Call it after the last id.
func (s *Stream) Flush() string { return s.run(nil, true) }

func (s *Stream) run(tokens []string, flush bool) string {
	for _, step := range s.steps {
		tokens = step(tokens, flush)
	}
	return strings.Join(tokens, "")
}
