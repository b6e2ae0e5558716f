package lm

import (
	"context"
	"iter"
	"slices"

	"github.com/tenon-ml/tenon/models/internal/grammar"
	"github.com/tenon-ml/tenon/models/internal/interrupt"
	"github.com/tenon-ml/tenon/tokenizer"
)

// Complete is [Model.Generate] for text. It yields the continuation alone,
// without special tokens, in pieces that never split a character.
func (m *Model) Complete(ctx context.Context, prompt string, o GenerateOptions) iter.Seq2[string, error] {
	return texts(pieces(func(emit func(Piece) bool) error {
		encoding, err := interrupt.Call(ctx, func() (tokenizer.Encoding, error) {
			t, err := m.Tokenizer()
			if err != nil {
				return tokenizer.Encoding{}, err
			}
			return t.Encode(prompt, tokenizer.EncodeOptions{})
		})
		if err != nil {
			return err
		}
		return m.complete(ctx, encoding.IDs, o, emit)
	}))
}

// Continue is [Model.Complete] for the tokens of a prompt, in pieces that can have log-probabilities.
func (m *Model) Continue(ctx context.Context, prompt []int32, o GenerateOptions) iter.Seq2[Piece, error] {
	return pieces(func(emit func(Piece) bool) error { return m.complete(ctx, prompt, o, emit) })
}

// Chat is like [Model.Complete] for the assistant's next turn in a conversation.
// A special token that is typed in a message is encoded as text: see [tokenizer.Tokenizer.EncodeChat].
// Any reasoning is part of the text, unless a schema or a pattern is set; [Model.Answer] gives it apart.
func (m *Model) Chat(ctx context.Context, messages []tokenizer.Message, o GenerateOptions) iter.Seq2[string, error] {
	return texts(pieces(func(emit func(Piece) bool) error {
		return m.answer(ctx, messages, AnswerOptions{GenerateOptions: o}, o.constrained(), emit)
	}))
}

// pieces yields what write emits, and then its error.
func pieces(write func(emit func(Piece) bool) error) iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		if err := write(func(p Piece) bool { return yield(p, nil) }); err != nil {
			yield(Piece{}, err)
		}
	}
}

func texts(all iter.Seq2[Piece, error]) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		all(func(p Piece, err error) bool { return p.Text == "" && err == nil || yield(p.Text, err) })
	}
}

func (m *Model) complete(ctx context.Context, prompt []int32, o GenerateOptions, emit func(Piece) bool) error {
	o, err := m.prepare(o)
	if err != nil {
		return err
	}
	r, err := m.continuation(ctx, prompt, o)
	if err != nil {
		return err
	}
	return m.write(ctx, prompt, r, emit)
}

// continuation returns a reader for text that goes on from the prompt.
func (m *Model) continuation(ctx context.Context, prompt []int32, o GenerateOptions) (*reader, error) {
	t, err := interrupt.Call(ctx, m.Tokenizer)
	if err != nil {
		return nil, err
	}
	// Generate checks this too, but only after a prompt of any length has been decoded.
	if err := m.checkTokens(0, prompt); err != nil {
		return nil, err
	}
	r := newReader(t, AnswerOptions{GenerateOptions: o})
	r.phase = writing
	// A stream that has not seen the prompt may drop the space before the first word.
	seen, err := r.stream.Add(prompt...)
	if err != nil {
		return nil, err
	}
	seen += r.stream.Flush()
	r.matcher, err = m.matcher(ctx, o, seen == "")
	return r, err
}

// matcher returns nil if the options leave the output free. Fresh says that no text is decoded before the output.
func (m *Model) matcher(ctx context.Context, o GenerateOptions, fresh bool) (*grammar.Matcher, error) {
	if !o.constrained() {
		return nil, nil
	}
	schema := slices.Clone(o.Schema) // compiling may outlast this call
	return interrupt.Call(ctx, func() (*grammar.Matcher, error) {
		g, err := m.grammar(schema, o.Pattern)
		if err != nil {
			return nil, err
		}
		return g.NewMatcher(fresh), nil
	})
}

// grammar compiles the schema if there is one, and otherwise the pattern.
func (m *Model) grammar(schema []byte, pattern string) (*grammar.Grammar, error) {
	v, err := m.vocabulary.get(func() (*grammar.Vocabulary, error) {
		t, err := m.Tokenizer()
		if err != nil {
			return nil, err
		}
		return grammar.NewVocabulary(t)
	})
	if err != nil {
		return nil, err
	}
	if len(schema) > 0 {
		return v.Schema(schema)
	}
	return v.Regexp(pattern)
}

func (m *Model) write(ctx context.Context, prompt []int32, r *reader, emit func(Piece) bool) error {
	r.emit = emit
	err := m.generate(ctx, prompt, r.options.GenerateOptions, r)
	if err == nil && r.options.Stats.Finish != "" {
		r.finish()
	}
	return err
}
