package lm

import (
	"context"
	"iter"
	"slices"

	"github.com/tenon-ml/tenon/models/internal/interrupt"
	"github.com/tenon-ml/tenon/tokenizer"
)

// Complete is [Model.Generate] for text. It yields the continuation alone,
// without special tokens, in pieces that never split a character.
func (m *Model) Complete(ctx context.Context, prompt string, o GenerateOptions) iter.Seq2[string, error] {
	return pieces(func(emit func(string) bool) error {
		return m.write(ctx, false, o, emit, func(t *tokenizer.Tokenizer) (tokenizer.Encoding, error) {
			return t.Encode(prompt, tokenizer.EncodeOptions{})
		})
	})
}

// Chat is like [Model.Complete] for the assistant's next turn in a conversation.
// A special token that is typed in a message is encoded as text: see [tokenizer.Tokenizer.EncodeChat].
func (m *Model) Chat(ctx context.Context, messages []tokenizer.Message, o GenerateOptions) iter.Seq2[string, error] {
	return pieces(func(emit func(string) bool) error {
		template, err := m.ChatTemplate()
		if err != nil {
			return err
		}
		messages := slices.Clone(messages) // encoding may outlast this call
		return m.write(ctx, true, o, emit, func(t *tokenizer.Tokenizer) (tokenizer.Encoding, error) {
			return t.EncodeChat(template, messages, tokenizer.ChatOptions{AddGenerationPrompt: true})
		})
	})
}

// pieces yields what write emits, but for empty strings, and then its error.
func pieces(write func(emit func(string) bool) error) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if err := write(func(text string) bool { return text == "" || yield(text, nil) }); err != nil {
			yield("", err)
		}
	}
}

// An encodeFunc gives the tokens of a prompt.
type encodeFunc func(*tokenizer.Tokenizer) (tokenizer.Encoding, error)

func (m *Model) write(
	ctx context.Context, chat bool, o GenerateOptions, emit func(string) bool, encode encodeFunc,
) error {
	t, err := interrupt.Call(ctx, m.Tokenizer)
	if err != nil {
		return err
	}
	encoding, err := interrupt.Call(ctx, func() (tokenizer.Encoding, error) { return encode(t) })
	if err != nil {
		return err
	}
	// Generate checks this too, but only after a prompt of any length has been decoded.
	if err := m.checkTokens(0, encoding.IDs); err != nil {
		return err
	}
	stream := t.NewStream(tokenizer.DecodeOptions{SkipSpecial: true})
	if !chat {
		// A stream that has not seen the prompt may drop the space before the first word.
		if _, err := stream.Add(encoding.IDs...); err != nil {
			return err
		}
		stream.Flush()
	}
	for id, err := range m.Generate(ctx, encoding.IDs, o) {
		if err != nil {
			return err
		}
		if _, ok := t.Token(id); !ok {
			continue // a vocabulary may be padded with ids that have no text
		}
		if text, err := stream.Add(id); err != nil || !emit(text) {
			return err
		}
	}
	emit(stream.Flush())
	return nil
}
