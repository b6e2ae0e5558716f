package tokenizer

import (
	"encoding/json"
	"unicode"
	"unicode/utf8"
)

// A preTokenizer splits normalised text into the words that the model sees.
type preTokenizer interface {
	// split stops and returns false as soon as onWord does.
	split(text string, onWord wordFunc) bool

	// align is split with offsets.
	align(a aligned, onWord func(aligned) bool) bool

	// dropsSpace reports whether white space always ends a word and has no other effect.
	dropsSpace() bool
}

// A wordFunc takes a word, with its offset in the text if the pre-tokenizer only cuts and rewrites nothing.
type wordFunc func(word string, start int) bool

// alignCuts is align for a split that only cuts.
func alignCuts(split func(string, wordFunc) bool, a aligned, onWord func(aligned) bool) bool {
	return split(a.text, func(word string, start int) bool { return onWord(a.slice(start, start+len(word))) })
}

func (t *Tokenizer) readPreTokenizer(raw json.RawMessage) error {
	parts, err := readParts("pre_tokenizer", "pretokenizers", raw)
	if err != nil {
		return err
	}
	t.preTokenizer = wholeText{}
	for i, p := range parts {
		next, err := newPreTokenizer(p)
		if err != nil {
			return err
		}
		if m, ok := next.(*metaspace); ok && m.Scheme == "first" {
			if i > 0 { // the mark is put before the text is split
				return unsupportedError{"after another pre_tokenizer, prepend_scheme", m.Scheme}
			}
			t.startMark = m.Mark
		}
		if i > 0 {
			next = chained{first: t.preTokenizer, second: next}
		}
		t.preTokenizer = next
	}
	return nil
}

func newPreTokenizer(p part) (preTokenizer, error) {
	switch p.kind {
	case "BertPreTokenizer":
		return newClassSplitter(punctuationRunes, classAlone), nil
	case "Whitespace":
		return newClassSplitter(wordRunes, classWord), nil
	case "WhitespaceSplit":
		return newClassSplitter(nil, classOther), nil
	case "ByteLevel":
		b := &byteLevel{AddPrefixSpace: true, UseRegex: true}
		return b, p.settings(b)
	case "Metaspace":
		return newMetaspace(p)
	case "Split":
		return newPatternSplitter(p)
	case "Digits":
		return newDigitSplitter(p)
	case "Punctuation":
		return newPunctuationSplitter(p)
	case "CharDelimiterSplit":
		return newDelimiterSplitter(p)
	case "FixedLength":
		return newLengthSplitter(p)
	case "UnicodeScripts":
		return cutter(cutAtScripts), nil
	}
	return nil, p.unsupported()
}

// keepsSpace is part of each preTokenizer that gives white space a meaning.
type keepsSpace struct{}

func (keepsSpace) dropsSpace() bool { return false }

type wholeText struct{ keepsSpace }

func (wholeText) split(text string, onWord wordFunc) bool { return onWord(text, 0) }

func (wholeText) align(a aligned, onWord func(aligned) bool) bool { return onWord(a) }

// chained splits each word of first again with second.
type chained struct{ first, second preTokenizer }

func (c chained) split(text string, onWord wordFunc) bool {
	return c.first.split(text, func(word string, _ int) bool { return c.second.split(word, onWord) })
}

func (c chained) align(a aligned, onWord func(aligned) bool) bool {
	return c.first.align(a, func(word aligned) bool { return c.second.align(word, onWord) })
}

func (c chained) dropsSpace() bool { return c.first.dropsSpace() }

type runeClass uint8

const (
	classSpace runeClass = iota // dropped
	classAlone                  // a word by itself
	classWord
	classOther
)

// classSplitter makes a word of each run of characters of one class. Those in
// members have memberClass, and the rest are space or other.
type classSplitter struct {
	members     runeSet
	memberClass runeClass
	ascii       [utf8.RuneSelf]runeClass
}

func newClassSplitter(members runeSet, memberClass runeClass) *classSplitter {
	s := &classSplitter{members: members, memberClass: memberClass}
	for r := range s.ascii {
		s.ascii[r] = s.classify(rune(r))
	}
	return s
}

func (s *classSplitter) classify(r rune) runeClass {
	switch {
	case unicode.IsSpace(r):
		return classSpace
	case s.members.has(r):
		return s.memberClass
	}
	return classOther
}

func (s *classSplitter) split(text string, onWord wordFunc) bool {
	start, current := 0, classSpace
	for i, r := range text {
		var class runeClass
		if r < utf8.RuneSelf {
			class = s.ascii[r]
		} else {
			class = s.classify(r)
		}
		if class == current && class != classAlone {
			continue
		}
		if current != classSpace && !onWord(text[start:i], start) {
			return false
		}
		start, current = i, class
	}
	return current == classSpace || onWord(text[start:], start)
}

func (*classSplitter) dropsSpace() bool { return true }

func (s *classSplitter) align(a aligned, onWord func(aligned) bool) bool {
	return alignCuts(s.split, a, onWord)
}
