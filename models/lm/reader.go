package lm

import (
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/models/internal/grammar"
	"github.com/tenon-ml/tenon/tokenizer"
)

// A phase is the part of an answer that the next token belongs to.
type phase int

const (
	opening   phase = iota // before any text, and outside the reasoning
	reasoning              // between its markers
	writing                // the text
	calling                // tool calls, in the model's own form
	naming                 // a forced call, as far as its arguments
	filling                // those arguments
)

// A reader turns tokens into pieces. It also holds them to any grammar, since that depends on the phase.
type reader struct {
	markers
	options   AnswerOptions
	tokenizer *tokenizer.Tokenizer
	emit      func(Piece) bool

	matcher *grammar.Matcher // or nil
	forced  *forcedCall      // or nil

	phase    phase
	stream   *tokenizer.Stream
	reasoned bool // and so cannot again
	gapDue   bool // the last token closed the reasoning
	done     bool
	called   bool

	// The text passes through these in turn.
	leading       leadingSpace
	spelled, stop finder
	trailing      trailingSpace

	body  strings.Builder // of the call so far
	tool  string          // whose arguments are being filled
	piece Piece           // not yet emitted
}

func newReader(t *tokenizer.Tokenizer, o AnswerOptions) *reader {
	r := &reader{markers: noMarkers, options: o, tokenizer: t, stop: finder{wanted: o.Stop}}
	r.enter(opening)
	return r
}

// enter starts a part, which is decoded as a text of its own.
func (r *reader) enter(p phase) {
	r.phase, r.stream = p, r.tokenizer.NewStream(tokenizer.DecodeOptions{SkipSpecial: true})
	r.body.Reset()
}

// promptTail is how near the end of a prompt a template puts the marker with which it opens or skips the reasoning.
const promptTail = 4

// follow takes up the answer where the prompt leaves it.
func (r *reader) follow(prompt []int32) {
	if r.mayCall() && r.calls.Spelled != "" {
		r.spelled.wanted = []string{r.calls.Spelled}
	}
	for _, id := range slices.Backward(prompt[max(0, len(prompt)-promptTail):]) {
		switch id {
		case r.reasoningOpen:
			r.startReasoning()
			return
		case r.reasoningClose:
			r.reasoned = true
			return
		}
	}
}

func (r *reader) mayCall() bool { return r.calls != nil && r.options.ToolChoice != ToolChoiceNone }

// opensByToken reports whether a forced call starts with its marker, rather than with text.
func (r *reader) opensByToken() bool { return r.callOpen != noToken && !r.calls.First }

var banned = float32(math.Inf(-1))

func ban(logits []float32, ids ...int32) {
	for _, id := range ids {
		if id != noToken {
			logits[id] = banned
		}
	}
}

func (r *reader) mask(logits []float32) error {
	stops := r.options.StopTokens
	if r.options.ToolChoice == ToolChoiceNone {
		ban(logits, r.callOpen)
	}
	switch {
	case r.matcher == nil && !r.options.forced():
		return nil
	case r.phase == reasoning:
		ban(logits, stops...) // the answer is still owed
		return nil
	case r.phase == opening:
		return r.maskOpening(logits)
	case r.phase == writing:
		return r.matcher.Mask(logits, stops)
	}
	ban(logits, stops...)
	if r.phase == naming && r.nameEnd != noToken {
		return r.matcher.Mask(logits, []int32{r.nameEnd})
	}
	return r.matcher.Mask(logits, nil)
}

// maskOpening allows the markers that may come before what the grammar describes.
func (r *reader) maskOpening(logits []float32) (err error) {
	kept := map[int32]float32{}
	keep := func(allowed bool, ids ...int32) {
		for _, id := range ids {
			if allowed && id != noToken {
				kept[id] = logits[id]
			}
		}
	}
	keep(!r.reasoned, r.reasoningOpen)
	keep(r.gapDue, r.gaps...)
	keep(r.mayCall(), r.callOpen)
	switch {
	case !r.options.forced():
		err = r.matcher.Mask(logits, r.options.StopTokens)
	case r.opensByToken():
		for id := range logits {
			logits[id] = banned
		}
	default:
		err = r.forced.naming.NewMatcher(true).Mask(logits, nil)
	}
	for id, logit := range kept {
		logits[id] = logit
	}
	return err
}

func (r *reader) add(token Token) (progress, error) {
	if r.options.LogProbabilities {
		r.piece.Tokens = append(r.piece.Tokens, r.spell(token))
	}
	err := r.read(token.ID)
	switch {
	case err != nil:
		return goOn, err
	case !r.send():
		return abandoned, nil
	case r.done:
		return complete, nil
	}
	return goOn, nil
}

func (r *reader) spell(token Token) Token {
	_, token.Text, _ = r.tokenizer.TokenBytes(token.ID)
	for i, other := range token.Alternatives {
		token.Alternatives[i] = r.spell(other)
	}
	return token
}

func (r *reader) send() bool {
	piece := r.piece
	r.piece = Piece{}
	return piece.empty() || r.emit(piece)
}

func (r *reader) read(id int32) error {
	if r.phase == opening && r.readOpening(id) {
		return nil
	}
	switch {
	case r.phase == reasoning:
		r.readReasoning(id)
	case r.phase == naming || r.phase == filling:
		return r.readForced(id)
	case r.phase == calling:
		r.readCall(id)
	case r.matcher != nil:
		if err := r.matcher.Accept(id); err != nil {
			return err
		}
		r.writeText(r.decode(id))
		r.done = r.done || r.matcher.MustEnd()
	case id == r.callOpen && r.mayCall():
		r.startCall()
	default:
		r.readText(r.decode(id))
	}
	return nil
}

// decode gives nothing for an id that has no token: a vocabulary may be padded with them.
func (r *reader) decode(id int32) string {
	text, _ := r.stream.Add(id)
	return text
}

// readOpening reports whether it used the token. If not, it leaves the phase that will.
func (r *reader) readOpening(id int32) (used bool) {
	gap := r.gapDue && slices.Contains(r.gaps, id)
	r.gapDue = false
	switch {
	case gap:
		return true
	case id == r.reasoningOpen && !r.reasoned:
		r.startReasoning()
		return true
	case r.options.forced(), r.forced != nil && id == r.callOpen:
		r.startNaming()
		return id == r.callOpen
	case r.matcher != nil:
		r.phase = writing
	}
	return false
}

func (r *reader) startReasoning() {
	r.enter(reasoning)
	r.reasoned, r.leading, r.trailing = true, leadingSpace{active: true, label: r.label}, trailingSpace{}
}

func (r *reader) readReasoning(id int32) {
	r.options.Stats.ReasoningTokens++
	if id != r.reasoningClose {
		r.piece.Reasoning += r.trailing.add(r.leading.add(r.decode(id)))
		return
	}
	r.endReasoning()
	r.enter(opening)
	r.gapDue, r.leading = true, leadingSpace{active: true}
}

func (r *reader) endReasoning() {
	r.piece.Reasoning += r.trailing.add(r.leading.add(r.stream.Flush()))
	r.trailing = trailingSpace{}
}

// readText looks in free text for calls that have no token to open them.
func (r *reader) readText(text string) {
	text = r.leading.add(text)
	if start := strings.TrimSpace(text); r.phase == opening && start != "" {
		r.phase = writing
		if r.calls != nil && r.calls.First && !strings.HasPrefix(start, r.calls.Spelled) {
			r.spelled.wanted = nil
		}
	}
	text, call := r.spelled.add(text)
	r.writeText(text)
	if call != "" && !r.done {
		r.writeText(r.stop.flush())
		r.phase = calling
		r.body.WriteString(call)
	}
}

func (r *reader) writeText(text string) {
	if r.done {
		return
	}
	text, stop := r.stop.add(text)
	r.done = stop != ""
	r.release(text)
}

// release passes on text that is no part of a stop string.
func (r *reader) release(text string) {
	if r.mayCall() || r.phase == opening && r.reasoningOpen != noToken && !r.reasoned {
		r.piece.Text += r.trailing.add(text)
		return
	}
	r.piece.Text += r.trailing.held + text
	r.trailing = trailingSpace{}
}

// endText gives up what was held back, but for white space.
func (r *reader) endText() {
	r.writeText(r.spelled.flush() + r.leading.add(r.stream.Flush()))
	r.release(r.stop.flush())
}

func (r *reader) startCall() {
	r.endText()
	if r.forced != nil {
		r.startNaming()
	} else {
		r.enter(calling)
	}
}

func (r *reader) startNaming() {
	r.enter(naming)
	r.matcher = r.forced.naming.NewMatcher(true)
}

func (r *reader) readCall(id int32) {
	mark, inner := r.inner[id]
	switch {
	case id == r.callClose:
		r.endCall()
	case id == r.callOpen:
		r.endCall()
		r.startCall()
	case inner:
		r.body.WriteString(r.stream.Flush() + mark)
	default:
		r.body.WriteString(r.decode(id))
	}
}

func (r *reader) endCall() {
	calls, rest := r.calls.Parse(r.body.String()+r.stream.Flush(), r.options.Tools)
	if len(calls) > 0 {
		r.trailing, r.leading = trailingSpace{}, leadingSpace{active: true}
	}
	for _, call := range calls {
		r.addCall(call)
	}
	r.enter(writing)
	r.writeText(r.leading.add(rest))
}

// callIDLength is the only one that Mistral's templates take.
const callIDLength = 9

func (r *reader) addCall(call tokenizer.ToolCall) {
	if r.done {
		return
	}
	call.ID = rand.Text()[:callIDLength]
	r.piece.ToolCalls = append(r.piece.ToolCalls, call)
	r.called, r.done = true, r.options.OneToolCall || r.forced != nil
}

func (r *reader) readForced(id int32) error {
	if id != r.nameEnd || r.phase == filling {
		if err := r.matcher.Accept(id); err != nil {
			return err
		}
		r.body.WriteString(r.decode(id))
		// The arguments are an object, so they are whole as soon as they may end.
		if !r.matcher.MayEnd() || r.phase == naming && r.nameEnd != noToken {
			return nil
		}
	}
	text := r.body.String() + r.stream.Flush()
	if r.phase == filling {
		r.addCall(tokenizer.ToolCall{Name: r.tool, Arguments: strings.TrimSpace(text)})
		return nil
	}
	r.tool = strings.TrimSuffix(strings.TrimPrefix(text, r.calls.BeforeName), r.calls.AfterName)
	arguments, ok := r.forced.arguments[r.tool]
	if !ok {
		return fmt.Errorf("the tokenizer decodes the start of a call as %q, which names no tool", text)
	}
	r.enter(filling)
	r.matcher = arguments.NewMatcher(true)
	return nil
}

// finish emits what is left when generation ends.
func (r *reader) finish() {
	if r.phase == calling {
		r.endCall()
	}
	switch r.phase {
	case reasoning:
		r.endReasoning()
	case opening, writing:
		r.endText()
		if !r.called {
			r.piece.Text += r.trailing.held
		}
	}
	if stats := r.options.Stats; r.called && stats.Finish == FinishStop {
		stats.Finish = FinishToolCalls
	}
	r.send()
}
