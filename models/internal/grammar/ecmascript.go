package grammar

import (
	"regexp"
	"slices"
	"strings"
)

// JavaScript's \s and \S, as parts of a class. Each starts and ends with a range, so a hyphen beside it is literal.
const (
	spaces    = `\t-\r \xa0\x{1680}\x{202f}\x{205f}\x{3000}\x{feff}\x{2000}-\x{200a}\x{2028}-\x{2029}`
	nonSpaces = `\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`
)

var patternToken = regexp.MustCompile(`(?s)\\u[[:xdigit:]]{4}|\\u\{[[:xdigit:]]+\}|\\.|\[:\^?[a-z]+:\]|\(\?[=!]|.`)

// compileSchemaPattern compiles the keyword pattern, which is in JavaScript's dialect and matches anywhere.
// Look-ahead is possible straight after a leading ^, where it is one more pattern for the whole string.
func compileSchemaPattern(work *budget, pattern string) *dfa {
	checkPatternLength(pattern)
	tokens := translate(pattern)
	d := anyString
	for len(tokens) > 1 && tokens[0] == "^" && (tokens[1] == "(?=" || tokens[1] == "(?!") {
		end := 1 + outermost(tokens[1:], ")")
		if end == 0 || outermost(tokens, "|") >= 0 {
			break
		}
		mode := matchAnywhere
		if tokens[1] == "(?!" {
			mode = matchNowhere
		}
		d = intersect(work, d, compilePattern(work, "^(?:"+strings.Join(tokens[2:end+1], ""), mode))
		tokens = slices.Delete(tokens, 1, end+1)
	}
	return intersect(work, d, compilePattern(work, strings.Join(tokens, ""), matchAnywhere))
}

// outermost returns the index of the first such token that leaves no group open, or -1.
func outermost(tokens []string, want string) int {
	depth := 0
	for i, token := range tokens {
		if token[0] == '(' {
			depth++
		} else if token == ")" {
			depth--
		}
		if token == want && depth == 0 {
			return i
		}
	}
	return -1
}

// translate cuts a pattern into tokens of Go's syntax. A class is one token.
func translate(pattern string) []string {
	var tokens []string
	inClass := false
	for _, token := range patternToken.FindAllString(pattern, -1) {
		switch {
		case len(token) > 2 && strings.HasPrefix(token, `\u`):
			token = `\x{` + strings.Trim(token[2:], "{}") + `}`
		case token == `\s` && inClass:
			token = spaces
		case token == `\S` && inClass:
			token = nonSpaces
		case token == `\s`:
			token = "[" + spaces + "]"
		case token == `\S`:
			token = "[^" + spaces + "]"
		case token == "." && !inClass:
			token = `[^\n\r\x{2028}\x{2029}]`
		}
		if inClass {
			tokens[len(tokens)-1] += token
			inClass = token != "]"
		} else {
			tokens = append(tokens, token)
			inClass = token == "["
		}
	}
	for i, token := range tokens {
		switch token {
		case "[]":
			tokens[i] = `[^\x00-\x{10ffff}]`
		case "[^]":
			tokens[i] = `(?s:.)`
		}
	}
	return tokens
}
