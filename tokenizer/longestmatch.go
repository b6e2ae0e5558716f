package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// longestMatchKind replaces "Precompiled" for a class of transformers that calls SentencePiece.
const longestMatchKind = "SentencePiece"

// longestMatchStep applies the table as SentencePiece itself does, with the longest rule at each place.
func (m *charsMap) longestMatchStep() normalizerStep {
	apply := func(text string) string {
		var out strings.Builder
		for text != "" {
			replacement, size := m.longestMatch(text)
			out.WriteString(replacement)
			text = text[size:]
		}
		return out.String()
	}
	align := func(a aligned) aligned {
		out := newAlignedBuilder(len(a.text))
		for start := 0; start < len(a.text); {
			replacement, size := m.longestMatch(a.text[start:])
			out.add(replacement, a.extent(start, start+size))
			start += size
		}
		return out.result()
	}
	return normalizerStep{apply, align}
}

// maxRuleLen bounds the search in a damaged table, whose trie may have a cycle.
const maxRuleLen = 64

// longestMatch returns what replaces the first size bytes of text, which is one character if no rule matches.
func (m *charsMap) longestMatch(text string) (replacement string, size int) {
	_, size = utf8.DecodeRuneInString(text)
	replacement = text[:size]
	node := m.units[0].offset()
	for i := 0; i < min(len(text), maxRuleLen) && text[i] != 0; i++ {
		node ^= uint32(text[i])
		unit := m.unit(node)
		if unit.label() != uint32(text[i]) {
			break
		}
		node ^= unit.offset()
		if unit.hasLeaf() && (i+1 == len(text) || utf8.RuneStart(text[i+1])) {
			replacement, _, _ = strings.Cut(m.replacements[m.unit(node).value():], "\x00")
			size = i + 1
		}
	}
	return replacement, size
}
