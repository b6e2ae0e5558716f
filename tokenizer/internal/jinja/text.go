package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// The origins of a byte.
const (
	fromTemplate byte = iota
	fromData
)

// originRuns let a builder record many origins in one write.
var originRuns = [...]string{
	fromTemplate: strings.Repeat(string(fromTemplate), originRun),
	fromData:     strings.Repeat(string(fromData), originRun),
}

const originRun = 64

// A text is a string value.
type text struct {
	s       string
	origins string // one for each byte of s; empty if all are the template's

	// source is the builder of which s is a prefix, if any. While nothing else has been written there,
	// appending to s need not copy it, so a template that gathers its result in a variable takes linear memory.
	source *builder
}

func literal(s string) text { return text{s: s} }

func data(s string) text { return text{s: s, origins: strings.Repeat(string(fromData), len(s))} }

func (t text) origin(i int) byte {
	if t.origins == "" {
		return fromTemplate
	}
	return t.origins[i]
}

func (t text) slice(start, end int) text {
	if t.origins == "" {
		return literal(t.s[start:end])
	}
	return text{s: t.s[start:end], origins: t.origins[start:end]}
}

func (t text) from(start int) text { return t.slice(start, len(t.s)) }

func (t text) pieces(m *machine) []Piece {
	var pieces []Piece
	start := 0
	for end := 1; end <= len(t.s); end++ {
		if end == len(t.s) || t.origin(end) != t.origin(start) {
			m.allocate(1, itemBytes)
			pieces = append(pieces, Piece{t.s[start:end], t.origin(start) == fromData})
			start = end
		}
	}
	return pieces
}

// A builder makes a text, and charges for it.
type builder struct {
	m          *machine
	s, origins strings.Builder
}

func (m *machine) builder() *builder { return &builder{m: m} }

func (b *builder) write(t text) {
	if t.origins == "" {
		b.writeAs(fromTemplate, t.s)
		return
	}
	b.m.allocate(int64(len(t.s)), 2)
	b.s.WriteString(t.s)
	b.origins.WriteString(t.origins)
}

func (b *builder) writeString(s string) { b.writeAs(fromTemplate, s) }

func (b *builder) writeAs(origin byte, s string) {
	b.m.allocate(int64(len(s)), 2)
	b.s.WriteString(s)
	for left := len(s); left > 0; left -= originRun {
		b.origins.WriteString(originRuns[origin][:min(left, originRun)])
	}
}

func (b *builder) text() text {
	b.m.allocate(1, itemBytes)
	return text{b.s.String(), b.origins.String(), b}
}

func (m *machine) concat(left, right text) text {
	b := left.source
	if b == nil || b.s.Len() != len(left.s) {
		b = m.builder()
		b.write(left)
	}
	b.write(right)
	return b.text()
}

func (m *machine) repeat(t text, count int64) text {
	if count <= 0 || t.s == "" {
		return text{}
	}
	m.allocate(count, 2*len(t.s))
	return text{s: strings.Repeat(t.s, int(count)), origins: strings.Repeat(t.origins, int(count))}
}

// writeMapped replaces each character by a string of the same origin.
func (b *builder) writeMapped(t text, replace func(rune) string) {
	b.m.step(int64(len(t.s)))
	for i, r := range t.s {
		b.writeAs(t.origin(i), replace(r))
	}
}

func (m *machine) mapped(t text, replace func(rune) string) text {
	b := m.builder()
	b.writeMapped(t, replace)
	return b.text()
}

func (m *machine) length(t text) int {
	m.scan(len(t.s))
	return utf8.RuneCountInString(t.s)
}

// offset returns where the character with the given index starts, or the length of t.
func (t text) offset(index int) int {
	for i := range t.s {
		if index == 0 {
			return i
		}
		index--
	}
	return len(t.s)
}

func (m *machine) characters(t text) []any {
	length := m.length(t)
	m.allocate(int64(length), itemBytes)
	characters := make([]any, 0, length)
	for t.s != "" {
		_, size := utf8.DecodeRuneInString(t.s)
		characters = append(characters, t.slice(0, size))
		t = t.from(size)
	}
	return characters
}

// isSpace is Python's, which includes the ASCII separators.
func isSpace(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }
