package tokenizer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// A finder returns the bounds of its first match in text, which is never empty, or -1 and -1.
type finder func(text string) (start, end int)

// A pattern has one of two forms. One that looks behind must be given the whole text at once.
type pattern struct {
	first finder
	all   func(text string) [][2]int
}

// matches are those of a pattern in one text.
type matches struct {
	first finder
	text  string
	done  int
	found [][2]int
}

func (p pattern) in(text string) matches {
	if p.first == nil && text != "" {
		return matches{found: p.all(text)}
	}
	return matches{first: p.first, text: text}
}

// next returns the bounds of the next match, or -1 and -1.
func (m *matches) next() (start, end int) {
	if len(m.found) > 0 {
		start, end = m.found[0][0], m.found[0][1]
		m.found = m.found[1:]
		return start, end
	}
	if m.done == len(m.text) {
		return -1, -1
	}
	start, end = m.first(m.text[m.done:])
	if start < 0 {
		return -1, -1
	}
	start, m.done = m.done+start, m.done+end
	return start, m.done
}

const maxPatternLen = 4096

type patternSpec struct{ String, Regex string }

func (spec patternSpec) compile(stage string) (pattern, error) {
	if spec.String != "" {
		return literalPattern(spec.String), nil
	}
	if spec.Regex == "" {
		return pattern{}, errors.New(stage + ": the pattern is missing or empty")
	}
	if scan, ok := scanners[spec.Regex]; ok {
		return pattern{first: scan.find}, nil
	}
	if len(spec.Regex) > maxPatternLen {
		return pattern{}, fmt.Errorf("%s: the pattern has %d bytes, and the limit is %d",
			stage, len(spec.Regex), maxPatternLen)
	}
	if find, ok := translatePattern(spec.Regex); ok {
		return pattern{first: find}, nil
	}
	if b, ok := newBacktracker(spec.Regex); ok {
		return pattern{all: b.findAll}, nil
	}
	return pattern{}, unsupportedError{stage + " pattern", spec.Regex}
}

func literalPattern(literal string) pattern {
	return pattern{first: func(text string) (int, int) {
		if start := strings.Index(text, literal); start >= 0 {
			return start, start + len(literal)
		}
		return -1, -1
	}}
}

// spaceTail ends nearly every model's pattern. It takes a run of white space,
// but leaves the last character to a word that follows.
const spaceTail = `|\s+(?!\S)|\s+`

// translatePattern compiles an Oniguruma expression with package regexp, which never backtracks
// without bound. It fails for those that match the empty text, or look around other than in spaceTail.
func translatePattern(source string) (finder, bool) {
	source, hasTail := strings.CutSuffix(source, spaceTail)
	if hasTail {
		source += `|(\s+)`
	}
	translated, ok := translateSyntax(source)
	re, err := regexp.Compile(translated)
	if !ok || err != nil || re.MatchString("") {
		return nil, false
	}
	return func(text string) (int, int) {
		bounds := re.FindStringSubmatchIndex(text)
		if bounds == nil {
			return -1, -1
		}
		start, end := bounds[0], bounds[1]
		if hasTail && bounds[len(bounds)-1] >= 0 {
			end = start + spacesBeforeWord(text[start:], end-start)
		}
		return start, end
	}, true
}

// spacesBeforeWord returns how much of the n bytes of white space that start text spaceTail takes.
func spacesBeforeWord(text string, n int) int {
	if _, last := utf8.DecodeLastRuneInString(text[:n]); n < len(text) && last < n {
		return n - last
	}
	return n
}

// translateSyntax gives classes Python's members, and fails on what the two syntaxes read differently.
func translateSyntax(source string) (string, bool) {
	var out strings.Builder
	inClass := false
	for source != "" {
		piece := source[:syntaxPieceLen(source)]
		source = source[len(piece):]
		switch members, isClass := classMembers(piece); {
		case isClass && inClass:
			piece = members
		case isClass:
			piece = "[" + members + "]"
		case piece == `\S` && !inClass:
			piece = "[^" + spaceMembers + "]"
		case len(piece) > 1 && strings.Contains("ABCDPQSWbpwxz<>", piece[1:2]),
			inClass && (piece == "[" || piece == "&" && strings.HasPrefix(source, "&")),
			!inClass && (piece == "^" || piece == "$"),
			piece == "{" && strings.HasPrefix(source, ","),
			piece == "(" && strings.HasPrefix(source, "?m"):
			return "", false
		case piece == "[", piece == "]":
			inClass = piece == "["
		}
		out.WriteString(piece)
	}
	return out.String(), true
}

// syntaxPieceLen returns the length of the escape that starts source, or else 1.
func syntaxPieceLen(source string) int {
	switch {
	case strings.HasPrefix(source, `\p{`):
		return max(2, strings.IndexByte(source, '}')+1)
	case source[0] == '\\':
		return min(2, len(source))
	}
	return 1
}

const spaceMembers = `\t-\r\x{85}\p{Z}`

// classMembers spells out an escape such as \p{L} as the inside of a character class.
func classMembers(escape string) (string, bool) {
	set, ok := patternClasses[escape]
	switch escape {
	case `\s`:
		return spaceMembers, true
	case `\d`:
		set, ok = decimalRunes, true
	}
	return set.members(), ok
}

func (s runeSet) members() string {
	var out strings.Builder
	for _, r := range s {
		fmt.Fprintf(&out, `\x{%x}-\x{%x}`, r[0], r[1])
	}
	return out.String()
}
