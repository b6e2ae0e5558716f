package tokenizer

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// metaspace writes a visible mark for each space, and one before the text.
type metaspace struct {
	keepsSpace
	Mark           string `json:"replacement"`
	Scheme         string `json:"prepend_scheme"`
	Split          bool   `json:"split"`
	AddPrefixSpace bool   `json:"add_prefix_space"` // older files' way to say always or never
}

func newMetaspace(p part) (*metaspace, error) {
	m := &metaspace{Scheme: "always", Split: true, AddPrefixSpace: true}
	if err := p.settings(m); err != nil {
		return nil, err
	}
	if utf8.RuneCountInString(m.Mark) != 1 {
		return nil, fmt.Errorf("%s: replacement %q is not one character", p.stage, m.Mark)
	}
	if m.Scheme != "always" && m.Scheme != "first" && m.Scheme != "never" {
		return nil, unsupportedError{p.stage + " prepend_scheme", m.Scheme}
	}
	if !m.AddPrefixSpace {
		m.Scheme = "never"
	}
	return m, nil
}

// split prepends for the scheme "always" alone; Tokenizer.startMark does it for "first".
func (m *metaspace) split(text string, onWord wordFunc) bool {
	text = strings.ReplaceAll(text, " ", m.Mark)
	if m.Scheme == "always" && !strings.HasPrefix(text, m.Mark) {
		text = m.Mark + text
	}
	return m.cut(text, onWord)
}

func (m *metaspace) align(a aligned, onWord func(aligned) bool) bool {
	a = replacer{literalPattern(" "), m.Mark}.align(a)
	if m.Scheme == "always" && !strings.HasPrefix(a.text, m.Mark) {
		a = a.prepend(m.Mark)
	}
	return alignCuts(m.cut, a, onWord)
}

// cut starts a word at each mark.
func (m *metaspace) cut(text string, onWord wordFunc) bool {
	start := 0
	for m.Split {
		size := 1 + strings.Index(text[start+1:], m.Mark)
		if size == 0 {
			break
		}
		if !onWord(text[start:start+size], start) {
			return false
		}
		start += size
	}
	return onWord(text[start:], start)
}

// startDecoding turns marks back into spaces, except that the first token loses all of its own.
func (m *metaspace) startDecoding() decodeStep {
	first := m.Scheme != "never"
	return eachToken(func(token string) string {
		space := " "
		if first {
			space, first = "", false
		}
		return strings.ReplaceAll(token, m.Mark, space)
	})
}
