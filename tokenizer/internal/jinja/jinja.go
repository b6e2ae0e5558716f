// Package jinja runs chat templates as transformers' Jinja environment does.
//
// It differs from a general template library in two ways. A template comes with a downloaded model, so every
// operation is charged against limits on steps, depth and memory before it runs. And each byte of the result records
// whether it came from the template or from its data, so that a message cannot pass for the template's own markup.
package jinja

import (
	"fmt"
	"maps"
	"slices"
)

// A Template is safe for use by many goroutines at once.
type Template struct{ body statement }

// A Piece is a stretch of a template's result.
type Piece struct {
	Text string
	Data bool // it comes from a variable, and not from the template or a [Trusted] string
}

// Trusted is a string variable that counts as the template's own text.
type Trusted string

// JSON is a variable that is given as its JSON text. Its objects keep their order, and all its strings are data.
type JSON string

// Fields is a dict variable that keeps its order.
type Fields []Field

// A Field is an entry of [Fields].
type Field struct {
	Name  string
	Value any
}

// Parse compiles a template, in time and memory proportional to its length.
func Parse(source string) (t *Template, err error) {
	defer catch(&err)
	p := parser{tokens: lex(source)}
	body, _ := p.body("")
	return &Template{body}, nil
}

// Render runs the template. A variable is nil, a bool, a number, a string, [Trusted], [JSON], [Fields],
// or a slice or a map of these. A map's keys are seen in sorted order.
func (t *Template) Render(variables map[string]any) ([]Piece, error) {
	return t.render(&machine{stepLimit: baseSteps, memoryLimit: baseMemory}, variables)
}

func (t *Template) render(m *machine, variables map[string]any) (pieces []Piece, err error) {
	defer catch(&err)
	root := &scope{machine: m, variables: map[string]any{}}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		root.variables[name] = m.importValue(name, variables[name])
	}
	return root.child().capture(t.body).pieces(m), nil
}

// A failure unwinds the parser or the interpreter as far as catch.
type failure string

func (f failure) Error() string { return string(f) }

func failf(format string, args ...any) failure { return failure(fmt.Sprintf(format, args...)) }

func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = cause
	default:
		*err = fmt.Errorf("internal error: %v", cause)
	}
}
