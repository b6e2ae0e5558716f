package lm

import (
	"context"
	"iter"

	"github.com/tenon-ml/tenon/tokenizer"
)

// AnswerOptions adjust [Model.Answer]. A schema, a pattern and stop strings apply to the text, after any reasoning.
type AnswerOptions struct {
	GenerateOptions

	// Tools are offered to the model, and ToolChoice says whether it calls them.
	Tools      []tokenizer.Tool
	ToolChoice ToolChoice
	// ToolName, if not empty, is the tool that the model must call.
	ToolName string
	// OneToolCall ends the answer at its first call.
	OneToolCall bool

	// Variables are those of [tokenizer.ChatOptions], such as enable_thinking.
	Variables map[string]any
}

// A ToolChoice says whether an answer calls tools.
type ToolChoice int

// The choices.
const (
	MayCallTools ToolChoice = iota // the model decides, and its arguments are not checked against the tool's schema
	MustCallTool                   // the answer is one call, whose arguments are held to the tool's schema
	NoToolCalls                    // the model sees the tools, but cannot call them
)

// Answer is [Model.Chat] with the reasoning and the tool calls parsed out of the text.
// A request that is at fault gives its error before any piece.
func (m *Model) Answer(ctx context.Context, messages []tokenizer.Message, o AnswerOptions) iter.Seq2[Piece, error] {
	return asPieces(m.Chat(ctx, messages, o.GenerateOptions))
}

// Continue is [Model.Complete] for the tokens of a prompt, in pieces that can have log-probabilities.
func (m *Model) Continue(ctx context.Context, prompt []int32, o GenerateOptions) iter.Seq2[Piece, error] {
	return asPieces(pieces(func(emit func(string) bool) error {
		return m.write(ctx, false, o, emit, func(*tokenizer.Tokenizer) (tokenizer.Encoding, error) {
			return tokenizer.Encoding{IDs: prompt}, nil
		})
	}))
}

func asPieces(texts iter.Seq2[string, error]) iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		texts(func(text string, err error) bool { return yield(Piece{Text: text}, err) })
	}
}
