package tokenizer

import (
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Span says where a token came from.
type Span struct {
	// Start and End are byte offsets into the text as it was given, so that the token came from text[Start:End].
	// They never split a character: tokens that share one each cover all of it.
	Start, End int

	// Word counts from 0 the words of the token's text, as the pre-tokenizer and the added tokens divide it.
	Word int

	// Sequence is 0 for a single text or the first of a pair, and 1 for the second. For a token that is put
	// around them, such as [CLS], both it and Word are -1, and Start and End are 0.
	Sequence int
}

// A place is a token's origin before trim_offsets applies.
type place struct {
	origin
	word              int32
	leading, trailing int32 // how many of the token's characters are white space at each end
}

// A piece is a token with its bytes in a word.
type piece struct {
	id         int32
	start, end int
}

// A locator follows the stages of [Tokenizer.tokenize], and keeps track of where each byte came from.
type locator struct {
	*Tokenizer
	sequence
	enough int
	words  int32
	pieces []piece
}

// locate is like tokenize, and gives the tokens' places too.
func (t *Tokenizer) locate(text string, enough int) (sequence, error) {
	if len(text) > math.MaxInt32 {
		return sequence{}, fmt.Errorf("tokenizer: the text has %d bytes, and the limit for offsets is 2 GiB", len(text))
	}
	l := locator{Tokenizer: t, sequence: sequence{text: text}, enough: enough}
	for done := 0; done < len(text); {
		n := len(text) - done
		if !t.added.strips { // otherwise a token may cover the white space at a cut
			n = t.chunker.next(text[done:])
		}
		if !l.split(&t.added.raw, newAligned(text[done:done+n], done), l.addRaw) {
			break
		}
		done += n
	}
	return l.sequence, nil
}

// split adds the added tokens in a, and passes on the stretches between them.
func (l *locator) split(m *matcher, a aligned, onText func(aligned) bool) bool {
	onToken := func(id int32, start, end int) {
		l.add(id, a.text[start:end], a.extent(start, end))
		l.words++
	}
	return m.split(a.text, l.admits, onToken, func(text string, start int) bool {
		return onText(a.slice(start, start+len(text)))
	})
}

func (l *locator) addRaw(a aligned) bool {
	return l.split(&l.added.normalized, l.normalizer.align(a), l.addNormalized)
}

func (l *locator) addNormalized(a aligned) bool {
	if len(l.ids) == 0 && a.origins[0].start == 0 && l.lacksStartMark(a.text) {
		a = a.prepend(l.startMark)
	}
	return l.preTokenizer.align(a, l.addWord)
}

func (l *locator) addWord(word aligned) bool {
	l.pieces = l.model.appendPieces(l.pieces[:0], word.text)
	for _, p := range l.pieces {
		var token string
		if len(l.processor.trims) > 0 {
			token, _ = l.model.vocabulary().token(p.id)
		}
		l.add(p.id, token, word.extent(p.start, p.end))
	}
	l.words++
	return len(l.ids) < l.enough
}

func (l *locator) add(id int32, token string, from origin) {
	isBlank := func(r rune) bool { return r == byteRunes[' '] || unicode.IsSpace(r) }
	leading := token[:len(token)-len(strings.TrimLeftFunc(token, isBlank))]
	trailing := token[len(strings.TrimRightFunc(token, isBlank)):]
	l.ids = append(l.ids, id)
	l.places = append(l.places, place{
		origin:   from,
		word:     l.words,
		leading:  int32(utf8.RuneCountInString(leading)),
		trailing: int32(utf8.RuneCountInString(trailing)),
	})
}

// A trim is a post-processor's trim_offsets, which takes the white space at a token's ends out of its span.
type trim struct {
	keepsPrefix bool // a single space before the text counts as added by the pre-tokenizer, and stays
}

func (t trim) apply(span *Span, p place, text string, first bool) {
	if t.keepsPrefix && p.leading == 1 && (first || span.Start == 0) {
		p.leading = 0
	}
	for ; p.leading > 0 && span.Start < span.End; p.leading-- {
		_, size := firstRune(text[span.Start:span.End])
		span.Start += size
	}
	if int(p.trailing) > utf8.RuneCountInString(text[:min(span.End, int(p.trailing)*utf8.UTFMax)]) {
		return
	}
	for ; p.trailing > 0 && span.Start < span.End; p.trailing-- {
		_, size := utf8.DecodeLastRuneInString(text[span.Start:span.End])
		span.End -= size
	}
}

// appendSpans appends those of the first text, which is 0, or the second.
func (s sequence) appendSpans(spans []Span, which int, trims []trim) []Span {
	for i, p := range s.places {
		span := Span{Start: int(p.start), End: int(p.end), Word: int(p.word), Sequence: which}
		for _, t := range trims {
			t.apply(&span, p, s.text, i == 0)
		}
		spans = append(spans, span)
	}
	return spans
}
