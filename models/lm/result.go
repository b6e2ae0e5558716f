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

	// Steps counts the tokens that were read back, one at a time, in StepTime.
	Steps    int
	StepTime time.Duration

	// Finish says why generation ended. It is empty after an error, or if the caller left the loop.
	Finish Finish
	// ContextFull says that generation ended for lack of room.
	ContextFull bool
}

// A Finish is a reason why generation ended. The values are those of OpenAI's finish_reason.
type Finish string

// The reasons.
const (
	Ended       Finish = "stop"       // at a stop token or string, or with its schema or pattern complete
	CutShort    Finish = "length"     // at MaxTokens, or with the context full
	CalledTools Finish = "tool_calls" // as Ended, with at least one call
)

// A Piece is what is new in a model's output. Any of its fields may be empty.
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
