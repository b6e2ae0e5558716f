package lm

import (
	"strings"
	"unicode"
)

// A finder looks for strings in text that comes in pieces.
type finder struct {
	wanted []string
	held   string // it could be the start of one
}

// add returns the text that is now known to come before any match, and the first match to end with all that follows it.
func (f *finder) add(text string) (before, fromMatch string) {
	text, f.held = f.held+text, ""
	start, end := -1, len(text)
	for _, wanted := range f.wanted {
		i := strings.Index(text[:end], wanted)
		if i >= 0 && (start < 0 || i+len(wanted) < end || i < start) {
			start, end = i, i+len(wanted)
		}
	}
	if start >= 0 {
		return text[:start], text[start:]
	}
	for _, wanted := range f.wanted {
		for i := max(0, len(text)-len(wanted)); i < end; i++ {
			if strings.HasPrefix(wanted, text[i:]) {
				end = i
			}
		}
	}
	f.held = text[end:]
	return text[:end], ""
}

func (f *finder) flush() (held string) {
	held, f.held = f.held, ""
	return held
}

// trailingSpace holds white space back until text follows it, since that before a marker is only layout.
type trailingSpace struct{ held string }

func (s *trailingSpace) add(text string) string {
	kept := strings.TrimRightFunc(text, unicode.IsSpace)
	if kept == "" {
		s.held += text
		return ""
	}
	before := s.held
	s.held = text[len(kept):]
	return before + kept
}

// leadingSpace drops the white space that follows a marker, and a label before it.
type leadingSpace struct {
	active bool
	label  string
	held   string // it could be the start of the label
}

func (s *leadingSpace) add(text string) string {
	if !s.active {
		return text
	}
	text, s.held = s.held+text, ""
	if len(text) < len(s.label) && strings.HasPrefix(s.label, text) {
		s.held = text
		return ""
	}
	text, s.label = strings.TrimLeftFunc(strings.TrimPrefix(text, s.label), unicode.IsSpace), ""
	s.active = text == ""
	return text
}
