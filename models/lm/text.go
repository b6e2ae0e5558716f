package lm

import (
	"context"
	"iter"

	"github.com/tenon-ml/tenon/tokenizer"
)

// Complete is [Model.Generate] for text. It yields the continuation alone,
// without special tokens, in pieces that never split a character.
func (m *Model) Complete(ctx context.Context, prompt string, o GenerateOptions) iter.Seq2[string, error] {
	return pieces(func(emit func(string) bool) error { return m.write(ctx, prompt, false, o, emit) })
}

// Chat is like [Model.Complete] for the assistant's next turn in a conversation.
func (m *Model) Chat(ctx context.Context, messages []tokenizer.Message, o GenerateOptions) iter.Seq2[string, error] {
	return pieces(func(emit func(string) bool) error {
		template, err := m.ChatTemplate()
		if err != nil {
			return err
		}
		prompt, err := template.Render(messages, tokenizer.ChatOptions{AddGenerationPrompt: true})
		if err != nil {
			return err
		}
		return m.write(ctx, prompt, true, o, emit)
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

func (m *Model) write(ctx context.Context, prompt string, chat bool, o GenerateOptions, emit func(string) bool) error {
	t, err := m.Tokenizer()
	if err != nil {
		return err
	}
	encoding, err := t.Encode(prompt, tokenizer.EncodeOptions{OmitSpecial: chat})
	if err != nil {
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
