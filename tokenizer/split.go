package tokenizer

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// splitBehavior says which word the matches of a pattern belong to.
type splitBehavior uint8

const (
	removed splitBehavior = iota
	isolated
	mergedWithPrevious
	mergedWithNext
	contiguous
)

var splitBehaviors = map[string]splitBehavior{
	"Removed": removed, "Isolated": isolated, "Contiguous": contiguous,
	"MergedWithPrevious": mergedWithPrevious, "MergedWithNext": mergedWithNext,
}

// patternSplitter cuts text at the matches of a pattern, or at the stretches between them if inverted.
type patternSplitter struct {
	keepsSpace
	find     pattern
	behavior splitBehavior
	invert   bool
}

func isolate(find finder) preTokenizer {
	return &patternSplitter{find: pattern{first: find}, behavior: isolated}
}

func newPatternSplitter(p part) (preTokenizer, error) {
	var spec struct {
		Pattern  patternSpec `json:"pattern"`
		Behavior string      `json:"behavior"`
		Invert   bool        `json:"invert"`
	}
	if err := p.settings(&spec); err != nil {
		return nil, err
	}
	behavior, ok := splitBehaviors[spec.Behavior]
	if !ok {
		return nil, unsupportedError{p.stage + " behavior", spec.Behavior}
	}
	find, err := spec.Pattern.compile(p.stage)
	return &patternSplitter{find: find, behavior: behavior, invert: spec.Invert}, err
}

func newDigitSplitter(p part) (preTokenizer, error) {
	var spec struct {
		Individual bool `json:"individual_digits"`
	}
	err := p.settings(&spec)
	if spec.Individual {
		return isolate(findDigit), err
	}
	return &patternSplitter{find: pattern{first: findDigit}, behavior: contiguous}, err
}

func newPunctuationSplitter(p part) (preTokenizer, error) {
	spec := struct {
		Behavior string `json:"behavior"`
	}{"Isolated"}
	if err := p.settings(&spec); err != nil {
		return nil, err
	}
	behavior, ok := splitBehaviors[spec.Behavior]
	if !ok {
		return nil, unsupportedError{p.stage + " behavior", spec.Behavior}
	}
	return &patternSplitter{find: pattern{first: findRune(punctuationRunes.has)}, behavior: behavior}, nil
}

func newDelimiterSplitter(p part) (preTokenizer, error) {
	var spec struct {
		Delimiter string `json:"delimiter"`
	}
	if err := p.settings(&spec); err != nil {
		return nil, err
	}
	if utf8.RuneCountInString(spec.Delimiter) != 1 {
		return nil, fmt.Errorf("%s: delimiter %q is not one character", p.stage, spec.Delimiter)
	}
	return &patternSplitter{find: literalPattern(spec.Delimiter), behavior: removed}, nil
}

var findDigit = findRune(func(r rune) bool { return '0' <= r && r <= '9' || r >= utf8.RuneSelf && digitRunes.has(r) })

func findRune(wanted func(rune) bool) finder {
	return func(text string) (start, end int) {
		start = strings.IndexFunc(text, wanted)
		if start < 0 {
			return -1, -1
		}
		_, size := utf8.DecodeRuneInString(text[start:])
		return start, start + size
	}
}

func (s *patternSplitter) align(a aligned, onWord func(aligned) bool) bool {
	return alignCuts(s.split, a, onWord)
}

func (s *patternSplitter) split(text string, onWord wordFunc) bool {
	wordStart, done, afterDelimiter := 0, 0, false
	take := func(end int, delimiter bool) bool {
		if wordStart < done && !s.joins(afterDelimiter, delimiter) {
			if !onWord(text[wordStart:done], wordStart) {
				return false
			}
			wordStart = done
		}
		if delimiter && s.behavior == removed {
			wordStart = end
		}
		done, afterDelimiter = end, delimiter
		return true
	}
	matches := s.find.in(text)
	for start, end := matches.next(); start >= 0; start, end = matches.next() {
		if start > done && !take(start, s.invert) || !take(end, !s.invert) {
			return false
		}
	}
	if done < len(text) && !take(len(text), s.invert) {
		return false
	}
	return wordStart == done || onWord(text[wordStart:], wordStart)
}

// joins reports whether two neighbouring stretches are one word, given which are delimiters.
func (s *patternSplitter) joins(left, right bool) bool {
	switch s.behavior {
	case mergedWithPrevious:
		return !left && right
	case mergedWithNext:
		return left && !right
	case contiguous:
		return left == right
	}
	return false
}
