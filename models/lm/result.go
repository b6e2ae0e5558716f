package lm

import (
	"time"

	"github.com/tenon-ml/tenon/tokenizer"
)

// Stats describe one generation. The times leave out the caller's work on each token.
type Stats struct {
	PromptTokens int
	CachedTokens int // those of the prompt that did not have to be read again
	PromptTime   time.Duration

	// Tokens counts those generated, with any stop token, and ReasoningTokens those among them that were reasoning.
	Tokens, ReasoningTokens int

	// Steps counts the decoding steps after the prompt, of one token each, and StepTime is their total time.
	Steps    int
	StepTime time.Duration

	// Finish says why generation ended. It is empty after an error, or if the caller left the loop.
	Finish FinishReason
	// ContextFull says that generation ended at the context length, and not at MaxTokens.
	ContextFull bool
}

// A FinishReason says why generation ended. The values are those of OpenAI's finish_reason.
type FinishReason string

// The reasons.
const (
	FinishStop      FinishReason = "stop"       // at a stop token or string, or with its schema or pattern complete
	FinishLength    FinishReason = "length"     // at MaxTokens, or with the context full
	FinishToolCalls FinishReason = "tool_calls" // as FinishStop, with at least one call
)

// A Piece is the next part of a streamed output. Any of its fields may be empty.
type Piece struct {
	Text      string
	Reasoning string
	ToolCalls []tokenizer.ToolCall // each is whole

	// Tokens are those generated since the last piece, but for a stop token, if [GenerateOptions.LogProbabilities]
	// is set. They may run ahead of the text, which is held back while it could be the start of a stop string.
	Tokens []Token
}

// A Token has the log-probability that the model gave it, before any option changed its logit.
type Token struct {
	ID             int32
	Text           string // its bytes, which may be part of a character
	LogProbability float64
	Alternatives   []Token // the likeliest at its position, in order
}

// AddTo appends the piece to the assistant's message, which can then join the conversation.
func (p Piece) AddTo(message *tokenizer.Message) {
	message.Role = "assistant"
	message.Content += p.Text
	message.Reasoning += p.Reasoning
	message.ToolCalls = append(message.ToolCalls, p.ToolCalls...)
}

func (p Piece) empty() bool {
	return p.Text == "" && p.Reasoning == "" && len(p.ToolCalls) == 0 && len(p.Tokens) == 0
}
