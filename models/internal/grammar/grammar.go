// Package grammar holds a model's output to a JSON Schema or a regular expression, by masking logits.
//
// A schema compiles to nodes, one for each form that a value may take, and a pattern to a DFA over characters.
// Whatever cannot be completed is pruned, so a text never reaches a dead end. A pushdown automaton over bytes
// runs the nodes. It is determinised lazily, and a state's mask comes from walking a trie of the tokens.
package grammar

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

// These limits are stated in docs/structured-output.md.
const (
	maxSchemaBytes  = 256 << 10
	maxSchemaDepth  = 128
	maxPatternBytes = 4096
	maxInstructions = 20_000 // of a pattern, with its repeats written out
	maxDFAStates    = 50_000
	maxAlternatives = 10_000
	maxWork         = 20_000_000 // in steps of about 10 ns, or one byte that is kept
	maxCacheBytes   = 16 << 20   // of one grammar's states and masks
	maxGrammars     = 8
	maxIndent       = 40
)

// A Grammar is a set of texts. It is safe for use by many goroutines at once.
type Grammar struct {
	vocabulary *Vocabulary
	source     source
	openKeys   bool // some object's keys are the model's choice

	mu        sync.Mutex
	automaton automaton
	start     *state
	freshMask bitset
	classes   map[string]*state // each reads any number of characters of one class
}

type source struct {
	kind, text string
}

// Schema returns the JSON texts that satisfy a JSON Schema. For any object, use {"type": "object"}.
func (v *Vocabulary) Schema(schema []byte) (*Grammar, error) {
	return v.grammar(source{"JSON Schema", string(schema)}, func(g *Grammar) *node {
		root, openKeys := compileSchema(schema)
		g.openKeys = openKeys
		return &node{kind: rootNode, rest: root}
	})
}

// Regexp returns the texts that a regular expression in Go's syntax matches from end to end.
func (v *Vocabulary) Regexp(pattern string) (*Grammar, error) {
	return v.grammar(source{"regular expression", pattern}, func(*Grammar) *node {
		checkPatternLength(pattern)
		work := new(budget)
		t := newText(work, compilePattern(work, pattern, matchWhole), 0, unbounded)
		if !t.live(0, 0) {
			refuse("no text matches it")
		}
		return &node{kind: bareNode, text: t}
	})
}

func (v *Vocabulary) grammar(s source, compile func(*Grammar) *node) (g *Grammar, err error) {
	if g := v.recall(s, nil); g != nil {
		return g, nil
	}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			g, err = nil, fmt.Errorf("%s: %w", s.kind, r.error)
		default:
			panic(r)
		}
	}()
	g = &Grammar{vocabulary: v, source: s, classes: map[string]*state{}}
	g.start = g.automaton.begin(compile(g))
	return v.recall(s, g), nil
}

// recall returns the cached grammar for s, or else g, and makes it the most recently used.
func (v *Vocabulary) recall(s source, g *Grammar) *Grammar {
	v.mu.Lock()
	defer v.mu.Unlock()
	if i := slices.IndexFunc(v.recent, func(g *Grammar) bool { return g.source == s }); i >= 0 {
		g = v.recent[i]
		v.recent = slices.Delete(v.recent, i, i+1)
	}
	if g != nil {
		v.recent = slices.Insert(v.recent[:min(len(v.recent), maxGrammars-1)], 0, g)
	}
	return g
}

// A refusal is the panic that ends compilation, which is deeply recursive. Vocabulary.grammar recovers it.
type refusal struct{ error }

func refuse(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

type unsupportedError struct{ error }

func (unsupportedError) Is(target error) bool { return target == errors.ErrUnsupported }

func unsupported(format string, args ...any) {
	panic(refusal{unsupportedError{fmt.Errorf(format, args...)}})
}

// A budget bounds the time and memory of one compilation.
type budget struct{ spent int }

// objectCost is the work of making a small object and entering it in a map.
const objectCost = 50

func (b *budget) spend(steps int) {
	if steps > maxWork-b.spent {
		refuse("too complex: compiling it passes the limit of %d steps", maxWork)
	}
	b.spent += steps
}
