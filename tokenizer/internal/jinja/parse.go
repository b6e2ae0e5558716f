package jinja

import "slices"

// A parser compiles tokens to closures, by recursive descent.
type parser struct {
	tokens []token
	depth  int
	inLoop bool
	names  map[string]bool // those that the innermost macro reads
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next() token {
	t := p.peek()
	if t.kind != tokenEOF {
		p.tokens = p.tokens[1:]
	}
	return t
}

// at reports whether the given keywords or symbols come next.
func (p *parser) at(words ...string) bool {
	for i, word := range words {
		t := p.tokens[i]
		if t.value != word || t.kind != tokenName && t.kind != tokenSymbol {
			return false
		}
	}
	return true
}

func (p *parser) atAny(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return p.at(word) })
}

func (p *parser) accept(words ...string) bool {
	if !p.at(words...) {
		return false
	}
	p.tokens = p.tokens[len(words):]
	return true
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		panic(p.unexpected(word))
	}
}

func (p *parser) name() string {
	if p.peek().kind != tokenName {
		panic(p.unexpected("a name"))
	}
	return p.next().value
}

func (p *parser) unexpected(want string) failure {
	return failf("line %d: got %.40q, want %s", p.peek().line, p.peek().value, want)
}

// enter is called by everything that recurses, and is paired with leave.
func (p *parser) enter() {
	p.depth++
	if p.depth > maxNesting {
		panic(failf("line %d: blocks and expressions nest more than %d deep", p.peek().line, maxNesting))
	}
}

func (p *parser) leave() { p.depth-- }

// separated parses items with commas between them, and the closing bracket.
func (p *parser) separated(closer string, item func()) {
	for !p.accept(closer) {
		item()
		if !p.at(closer) {
			p.expect(",")
		}
	}
}
