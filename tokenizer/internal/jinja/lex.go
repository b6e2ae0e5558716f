package jinja

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

type tokenKind int

const (
	tokenEOF tokenKind = iota
	tokenText
	tokenName
	tokenNumber
	tokenString
	tokenSymbol // an operator, a bracket, or either end of a tag
)

type token struct {
	kind  tokenKind
	value string
	line  int
}

// patterns are compiled on first use, to spare programs that render nothing.
type patterns struct{ tagStart, rawStart, rawEnd, code *regexp.Regexp }

var syntax = sync.OnceValue(func() patterns {
	return patterns{
		tagStart: regexp.MustCompile(`\{[{%#][-+]?`),
		rawStart: regexp.MustCompile(`^\s*raw\s*(?:-%\}\s*|%\})`),
		rawEnd:   regexp.MustCompile(`(\{%[-+]?)\s*endraw\s*([-+]?%\})`),
		// The groups are in the order of the kinds, from tokenName on.
		code: regexp.MustCompile(`^(?s:([\pL_][\pL\pN_]*)|(\d[\d_]*(?:\.\d+)?(?:[eE][-+]?\d+)?)|` +
			`("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(\*\*|//|[=!<>]=|[-+*/%~<>=()\[\]{}.,:|]))`),
	}
})

type lexer struct {
	rest       string
	line       int
	startsLine bool
	tokens     []token
}

// lex applies trim_blocks and lstrip_blocks, which transformers turns on.
func lex(source string) []token {
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source)
	l := lexer{rest: strings.TrimSuffix(source, "\n"), line: 1, startsLine: true}
	for {
		at := syntax().tagStart.FindStringIndex(l.rest)
		if at == nil {
			l.emit(tokenText, l.take(len(l.rest)))
			l.emit(tokenEOF, "")
			return l.tokens
		}
		opener := l.rest[at[0]:at[1]]
		l.textBefore(at[0], opener)
		l.take(len(opener))
		l.tag(opener[:2])
	}
}

func (l *lexer) emit(kind tokenKind, value string) {
	l.tokens = append(l.tokens, token{kind, value, l.line})
}

func (l *lexer) take(n int) string {
	taken := l.rest[:n]
	l.rest = l.rest[n:]
	l.line += strings.Count(taken, "\n")
	if n > 0 {
		l.startsLine = taken[n-1] == '\n'
	}
	return taken
}

func (l *lexer) skipSpace() { l.take(len(l.rest) - len(strings.TrimLeftFunc(l.rest, isSpace))) }

// textBefore emits the n bytes before a tag, less the white space that the tag strips.
func (l *lexer) textBefore(n int, opener string) {
	startsLine := l.startsLine
	s := l.take(n)
	lastLine := strings.LastIndexByte(s, '\n') + 1
	switch {
	case strings.HasSuffix(opener, "-"):
		s = strings.TrimRightFunc(s, isSpace)
	case opener != "{%" && opener != "{#":
	case (lastLine > 0 || startsLine) && strings.TrimFunc(s[lastLine:], isSpace) == "":
		s = s[:lastLine]
	}
	l.emit(tokenText, s)
}

// closeTag passes the end of a tag, and the white space that it strips.
func (l *lexer) closeTag(closer string) {
	l.take(len(closer))
	switch {
	case closer[0] == '-':
		l.skipSpace()
	case (closer == "%}" || closer == "#}") && strings.HasPrefix(l.rest, "\n"):
		l.take(1)
	}
}

func (l *lexer) tag(opener string) {
	switch {
	case opener == "{#":
		l.comment()
	case opener == "{{":
		l.code(opener, "}}")
	case syntax().rawStart.MatchString(l.rest):
		l.raw()
	default:
		l.code(opener, "%}")
	}
}

func (l *lexer) comment() {
	end := strings.Index(l.rest, "#}")
	if end < 0 {
		panic(failf("line %d: the comment is not closed", l.line))
	}
	start := end
	if end > 0 && (l.rest[end-1] == '-' || l.rest[end-1] == '+') {
		start--
	}
	closer := l.rest[start : end+2]
	l.take(start)
	l.closeTag(closer)
}

func (l *lexer) raw() {
	l.take(len(syntax().rawStart.FindString(l.rest)))
	at := syntax().rawEnd.FindStringSubmatchIndex(l.rest)
	if at == nil {
		panic(failf("line %d: the raw block is not closed", l.line))
	}
	opener, closer := l.rest[at[2]:at[3]], l.rest[at[4]:at[5]]
	l.textBefore(at[0], opener)
	l.take(at[4] - at[0])
	l.closeTag(closer)
}

func (l *lexer) code(opener, closer string) {
	l.emit(tokenSymbol, opener)
	line, braces := l.line, 0
	for {
		l.skipSpace()
		for _, sign := range []string{"", "-", "+"} {
			if braces == 0 && strings.HasPrefix(l.rest, sign+closer) {
				l.emit(tokenSymbol, closer)
				l.closeTag(sign + closer)
				return
			}
		}
		groups := syntax().code.FindStringSubmatch(l.rest)
		if groups == nil {
			panic(failf("line %d: the tag is not closed at %.40q", line, l.rest))
		}
		kind := tokenName
		for groups[1+kind-tokenName] == "" {
			kind++
		}
		switch groups[0] {
		case "{":
			braces++
		case "}":
			braces--
		}
		l.emit(kind, l.take(len(groups[0])))
	}
}

// unquote reads a string literal. As in Python, an unknown escape stands for itself.
func unquote(quoted string) string {
	var out strings.Builder
	for rest := quoted[1 : len(quoted)-1]; ; {
		before, after, found := strings.Cut(rest, `\`)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		r, _, tail, err := strconv.UnquoteChar(rest[len(before):], 0)
		switch {
		case err == nil:
			out.WriteRune(r)
			rest = tail
		case after[0] == '\n':
			rest = after[1:]
		case after[0] == '0':
			out.WriteByte(0)
			rest = after[1:]
		case after[0] == '"' || after[0] == '\'':
			rest = after
		default:
			out.WriteByte('\\')
			rest = after
		}
	}
}
