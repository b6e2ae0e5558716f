package lm

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/tenon-ml/tenon/models/internal/interrupt"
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
	// StrictTools constrains the arguments of a call to its tool's schema even when the call is the model's choice.
	// The answer then ends at that call. It is refused for a model that has no special token to start a call.
	StrictTools bool

	// Variables are those of [tokenizer.ChatOptions], such as enable_thinking.
	Variables map[string]any
}

// A ToolChoice says whether an answer calls tools, as OpenAI's tool_choice does.
type ToolChoice int

// The choices.
const (
	ToolChoiceAuto     ToolChoice = iota // the model decides; see [AnswerOptions.StrictTools] for its arguments
	ToolChoiceRequired                   // the answer is one call, whose arguments are held to the tool's schema
	ToolChoiceNone                       // the model sees the tools, but cannot call them
)

// Answer is [Model.Chat] with the reasoning and the tool calls parsed out of the text.
// A request that is at fault gives its error before any piece.
func (m *Model) Answer(ctx context.Context, messages []tokenizer.Message, o AnswerOptions) iter.Seq2[Piece, error] {
	return pieces(func(emit func(Piece) bool) error { return m.answer(ctx, messages, o, true, emit) })
}

// answer leaves markers in the text unless parse is set.
func (m *Model) answer(
	ctx context.Context, messages []tokenizer.Message, o AnswerOptions, parse bool, emit func(Piece) bool,
) (err error) {
	o.GenerateOptions, err = m.prepare(o.GenerateOptions)
	if err := cmp.Or(err, o.checkTools()); err != nil {
		return err
	}
	template, err := m.ChatTemplate()
	if err != nil {
		return err
	}
	t, err := interrupt.Call(ctx, m.Tokenizer)
	if err != nil {
		return err
	}
	// Encoding may outlast this call.
	messages, o.Tools = slices.Clone(messages), slices.Clone(o.Tools)
	chat := tokenizer.ChatOptions{AddGenerationPrompt: true, Tools: o.Tools, Variables: maps.Clone(o.Variables)}
	prompt, err := interrupt.Call(ctx, func() (tokenizer.Encoding, error) {
		return t.EncodeChat(template, messages, chat)
	})
	if err != nil {
		return err
	}
	r := newReader(t, o)
	if parse {
		r.markers, err = m.findMarkers(t, template, len(o.Tools) > 0)
		if err != nil {
			return err
		}
		r.follow(prompt.IDs)
	}
	strict := o.StrictTools && r.mayCall() && !o.forced()
	if strict && !r.opensByToken() {
		return invalid("this model's tool calls can be strict only when a call is required")
	}
	r.matcher, err = m.matcher(ctx, o.GenerateOptions, true)
	// Beside a schema, a call that came out malformed would be text that breaks it.
	if err == nil && (o.forced() || strict || o.constrained() && r.mayCall()) {
		r.forced, err = interrupt.Call(ctx, func() (*forcedCall, error) { return m.forceCall(o, r.markers) })
	}
	if err != nil {
		return err
	}
	return m.write(ctx, prompt.IDs, r, emit)
}

func (o AnswerOptions) forced() bool { return o.ToolChoice == ToolChoiceRequired || o.ToolName != "" }

// maxTools is OpenAI's limit. A forced call compiles a grammar for each.
const maxTools = 128

// toolName keeps a name from passing for the markup around it. With the length in it, it would take 9 ms to compile.
var toolName = regexp.MustCompile(`^[\pL\pN_./:-]+$`)

const longestToolName = 128

func (o AnswerOptions) checkTools() error {
	if len(o.Tools) > maxTools {
		return invalid("there are %d tools, and the limit is %d", len(o.Tools), maxTools)
	}
	named := map[string]bool{}
	for _, tool := range o.Tools {
		if utf8.RuneCountInString(tool.Name) > longestToolName || !toolName.MatchString(tool.Name) {
			return invalid("a tool's name must be 1 to %d letters, digits and _./:-, unlike %.40q", longestToolName, tool.Name)
		}
		if named[tool.Name] {
			return invalid("two tools are named %q", tool.Name)
		}
		named[tool.Name] = true
	}
	switch {
	case o.ToolChoice < ToolChoiceAuto || o.ToolChoice > ToolChoiceNone:
		return invalid("there is no tool choice %d", o.ToolChoice)
	case o.ToolName != "" && !named[o.ToolName]:
		return invalid("%.40q must be called, but is not among the tools", o.ToolName)
	case o.forced() && o.ToolChoice == ToolChoiceNone:
		return invalid("%q must be called, but tool calls are turned off", o.ToolName)
	case o.forced() && len(o.Tools) == 0:
		return invalid("a tool must be called, but there are none")
	}
	return nil
}
