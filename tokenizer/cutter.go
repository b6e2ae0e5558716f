package tokenizer

import (
	"fmt"
	"unicode"
)

// A cutter is a preTokenizer that rewrites nothing.
type cutter func(text string, onWord wordFunc) bool

func (c cutter) split(text string, onWord wordFunc) bool { return c(text, onWord) }

func (c cutter) align(a aligned, onWord func(aligned) bool) bool { return alignCuts(c, a, onWord) }

func (cutter) dropsSpace() bool { return false }

// newLengthSplitter makes words of a fixed number of characters.
func newLengthSplitter(p part) (preTokenizer, error) {
	spec := struct {
		Length int `json:"length"`
	}{5}
	if err := p.settings(&spec); err != nil {
		return nil, err
	}
	if spec.Length < 1 {
		return nil, fmt.Errorf("%s: length %d is not positive", p.stage, spec.Length)
	}
	return cutter(func(text string, onWord wordFunc) bool {
		start, count := 0, 0
		for i := range text {
			if count == spec.Length {
				if !onWord(text[start:i], start) {
					return false
				}
				start, count = i, 0
			}
			count++
		}
		return onWord(text[start:], start)
	}), nil
}

// cutAtScripts starts a word where the script changes. Characters of
// no script join the word before them, and are dropped if there is none.
func cutAtScripts(text string, onWord wordFunc) bool {
	var current *unicode.RangeTable
	start := 0
	for i, r := range text {
		if scriptlessRunes.has(r) || current != nil && r != prolongedSound && unicode.Is(current, r) {
			continue
		}
		script := scriptOf(r)
		if script == current {
			continue
		}
		if current != nil && !onWord(text[start:i], start) {
			return false
		}
		start, current = i, script
	}
	return current == nil || onWord(text[start:], start)
}

// prolongedSound is the one character of Japanese words that Unicode gives to no script in particular.
const prolongedSound = 'ー'

// scriptOf counts all of Japanese as one script.
func scriptOf(r rune) *unicode.RangeTable {
	if r == prolongedSound || unicode.In(r, unicode.Hiragana, unicode.Katakana, unicode.Han) {
		return unicode.Han
	}
	for _, usual := range []*unicode.RangeTable{unicode.Latin, unicode.Common} {
		if unicode.Is(usual, r) {
			return usual
		}
	}
	for _, script := range unicode.Scripts {
		if unicode.Is(script, r) {
			return script
		}
	}
	return unicode.Common
}
