package tokenizer

import (
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// htmlElements are those that some vocabularies, such as Gemma's, add as ordinary words.
var htmlElements = strings.Fields(`a b blockquote body br caption code div em footer h1 h2 h3 h4 h5 h6 hr html i
	iframe img li ol p pre s span strong sub sup table tbody td tfoot th thead tr u ul`)

// isControl reports whether an added token gives a conversation its structure, and so is not for a message to write.
// Many such tokens are not marked special: <tool_call> and <think> in Qwen, and <｜User｜> in DeepSeek.
func (c *ChatTemplate) isControl(token *addedToken) bool {
	spelling := strings.TrimSpace(token.Content)
	switch {
	case token.Special || slices.Contains(slices.Collect(maps.Values(c.tokens)), token.Content):
		return true
	case !strings.ContainsFunc(spelling, unicode.IsLetter) || !strings.ContainsFunc(spelling, isMarkup):
		return false // a word, white space or a rule
	}
	return looksLikeTag(spelling) || strings.Contains(c.source, spelling)
}

func isMarkup(r rune) bool { return r != '▁' && (unicode.IsPunct(r) || unicode.IsSymbol(r)) }

func looksLikeTag(spelling string) bool {
	first, _ := utf8.DecodeRuneInString(spelling)
	last, _ := utf8.DecodeLastRuneInString(spelling)
	bracketed := strings.ContainsRune("<[◁", first) && strings.ContainsRune(">]▷", last)
	return bracketed && !slices.Contains(htmlElements, strings.Trim(spelling, "</>"))
}
