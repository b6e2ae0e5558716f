package tokenizer

import "strings"

// A replacer puts content in place of each match of a pattern.
type replacer struct {
	find    pattern
	content string
}

func newReplacer(p part) (replacer, error) {
	var spec struct {
		Pattern patternSpec `json:"pattern"`
		Content string      `json:"content"`
	}
	if err := p.settings(&spec); err != nil {
		return replacer{}, err
	}
	find, err := spec.Pattern.compile(p.stage)
	return replacer{find, spec.Content}, err
}

func (r replacer) step() normalizerStep { return normalizerStep{r.apply, r.align} }

func (r replacer) apply(text string) string {
	matches := r.find.in(text)
	start, end := matches.next()
	if start < 0 {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	done := 0
	for ; start >= 0; start, end = matches.next() {
		out.WriteString(text[done:start])
		out.WriteString(r.content)
		done = end
	}
	out.WriteString(text[done:])
	return out.String()
}

// align follows Python in giving content the origin of the last character that it replaces.
func (r replacer) align(a aligned) aligned {
	matches := r.find.in(a.text)
	start, end := matches.next()
	if start < 0 {
		return a
	}
	out := newAlignedBuilder(len(a.text))
	done := 0
	for ; start >= 0; start, end = matches.next() {
		out.addAligned(a.slice(done, start))
		out.add(r.content, a.before(end))
		done = end
	}
	out.addAligned(a.slice(done, len(a.text)))
	return out.result()
}
