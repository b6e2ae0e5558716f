// Package grammar holds a model's output to a JSON Schema or a regular expression, by masking logits.
package grammar

import (
	"errors"

	"github.com/tenon-ml/tenon/tokenizer"
)

// A Vocabulary is a tokenizer's tokens, indexed for masks. Make one for each model: it keeps the grammars that
// were used last. It is safe for use by many goroutines at once.
type Vocabulary struct{}

// NewVocabulary indexes the tokens of t.
func NewVocabulary(*tokenizer.Tokenizer) (*Vocabulary, error) { return nil, errors.ErrUnsupported }

// A Grammar is a set of texts. It is safe for use by many goroutines at once.
type Grammar struct{}

// Schema returns the JSON texts that satisfy a JSON Schema. For any object, use {"type": "object"}.
func (v *Vocabulary) Schema([]byte) (*Grammar, error) { return nil, errors.ErrUnsupported }

// Regexp returns the texts that a regular expression in Go's syntax matches from end to end.
func (v *Vocabulary) Regexp(string) (*Grammar, error) { return nil, errors.ErrUnsupported }

// A Matcher follows one generation.
type Matcher struct{}

// NewMatcher starts a text. Set fresh if its tokens are decoded with none before them,
// so that a SentencePiece decoder drops the first space.
func (g *Grammar) NewMatcher(fresh bool) *Matcher { return &Matcher{} }

// Mask sets the logit of each token that cannot come next to -Inf. The tokens in ends stop generation,
// and are allowed only if the text may end. It fails if no token is allowed.
func (m *Matcher) Mask(logits []float32, ends []int32) error { return errors.ErrUnsupported }

// Accept adds a token, which is not one that stops generation, to the text.
func (m *Matcher) Accept(id int32) error { return errors.ErrUnsupported }

// MayEnd reports whether the text so far is complete.
func (m *Matcher) MayEnd() bool { return false }

// MustEnd reports whether the text is complete and nothing can follow, so that generation can stop without a step.
func (m *Matcher) MustEnd() bool { return false }
