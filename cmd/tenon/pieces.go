package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode"

	"github.com/tenon-ml/tenon/models/lm"
)

type pieces = iter.Seq2[lm.Piece, error]

func asPieces(texts iter.Seq2[string, error]) pieces {
	return func(yield func(lm.Piece, error) bool) {
		texts(func(text string, err error) bool { return yield(lm.Piece{Text: text}, err) })
	}
}

// A piecePrinter writes generate's output.
type piecePrinter struct {
	out, notes io.Writer
	tokensOnly bool

	midLine, midReasoning bool
}

func (p *piecePrinter) printAll(all pieces) error {
	for piece, err := range all {
		if err == nil {
			err = p.print(piece)
		}
		if err != nil {
			return err
		}
	}
	p.endReasoning()
	if p.midLine && isTerminal(p.out) {
		return p.write("\n")
	}
	return nil
}

func (p *piecePrinter) print(piece lm.Piece) (err error) {
	if p.tokensOnly {
		for _, token := range piece.Tokens {
			err = cmp.Or(err, p.line(scoredToken(token)))
		}
		return err
	}
	if piece.Reasoning != "" {
		fmt.Fprint(p.notes, withoutControls(piece.Reasoning))
		p.midReasoning = true
	}
	err = p.write(piece.Text)
	for _, call := range piece.ToolCalls {
		err = cmp.Or(err, p.line(printedCall{call.Name, json.RawMessage(call.Arguments)}))
	}
	return err
}

func (p *piecePrinter) endReasoning() {
	if p.midReasoning {
		fmt.Fprintln(p.notes)
	}
	p.midReasoning = false
}

func (p *piecePrinter) write(text string) error {
	if text == "" {
		return nil
	}
	p.endReasoning()
	if isTerminal(p.out) {
		text = withoutControls(text)
	}
	p.midLine = !strings.HasSuffix(text, "\n")
	_, err := io.WriteString(p.out, text)
	return err
}

// line writes a value as JSON on a line of its own.
func (p *piecePrinter) line(value any) error {
	var text strings.Builder
	if p.midLine {
		text.WriteString("\n")
	}
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	return cmp.Or(encoder.Encode(value), p.write(text.String()))
}

type printedCall struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

type printedToken struct {
	ID             int32          `json:"id"`
	Text           string         `json:"text"`
	LogProbability float64        `json:"logprob"`
	Alternatives   []printedToken `json:"alternatives,omitempty"`
}

func scoredToken(token lm.Token) printedToken {
	printed := printedToken{ID: token.ID, Text: token.Text, LogProbability: token.LogProbability}
	for _, other := range token.Alternatives {
		printed.Alternatives = append(printed.Alternatives, scoredToken(other))
	}
	return printed
}

// withoutControls keeps a model from commanding a terminal.
func withoutControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
