package tokenizer

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"
)

// EncodeOptions adjust encoding. The zero value adds the special tokens and keeps the whole text.
type EncodeOptions struct {
	// MaxLength is the most ids to return, counting special tokens, or 0 for
	// no limit. Text is cut at its end; of a pair, the longer text is cut first.
	MaxLength int

	// OmitSpecial leaves out the tokens, such as [CLS] and [SEP], that are put
	// around the text. Those written in the text itself are still recognised,
	// so encode a conversation with [Tokenizer.EncodeChat].
	OmitSpecial bool

	// Offsets asks for [Encoding.Spans], which takes longer.
	Offsets bool
}

// An Encoding is a model's input for one text or one pair of texts.
type Encoding struct {
	// IDs holds the id of each token.
	IDs []int32

	// TypeIDs holds the segment of each token: for BERT, 0 in the first text
	// and 1 in the second.
	TypeIDs []int32

	// Spans holds the offsets, the word and the text of each token, if [EncodeOptions.Offsets] is set.
	Spans []Span
}

// A sequence is the tokens of one text.
type sequence struct {
	text   string
	ids    []int32
	places []place // nil without offsets
}

func (s sequence) slice(start, end int) sequence {
	s.ids = s.ids[start:end]
	if s.places != nil {
		s.places = s.places[start:end]
	}
	return s
}

func (s sequence) cut(length int) sequence { return s.slice(0, min(len(s.ids), length)) }

// Encode returns the tokens of text, in time at most n log n in its length. Invalid
// UTF-8 is read as U+FFFD, as by Python's errors="replace". It fails if opts.MaxLength is negative
// or too small for the special tokens, or if a pattern that backtracks passes its time limit.
func (t *Tokenizer) Encode(text string, opts EncodeOptions) (Encoding, error) {
	room, err := t.processor.single.room(opts)
	if err != nil {
		return Encoding{}, err
	}
	s, err := t.read(text, room, opts)
	if err != nil {
		return Encoding{}, err
	}
	return t.processor.fill(t.processor.single, s.cut(room), sequence{}, opts), nil
}

// EncodePair is like [Tokenizer.Encode] for two texts that the model reads
// together, such as a question and a passage.
func (t *Tokenizer) EncodePair(first, second string, opts EncodeOptions) (Encoding, error) {
	room, err := t.processor.pair.room(opts)
	if err != nil {
		return Encoding{}, err
	}
	a, b, err := t.readPair(first, second, room, opts)
	// An odd id goes to the longer text, so read on until one of them ends.
	for enough := room; err == nil && room%2 == 1 && min(len(a.ids), len(b.ids)) >= enough; {
		enough *= 4
		a, b, err = t.readPair(first, second, enough, opts)
	}
	if err != nil {
		return Encoding{}, err
	}
	if len(a.ids) > len(b.ids) {
		b, a = shareRoom(b, a, room)
	} else {
		a, b = shareRoom(a, b, room)
	}
	return t.processor.fill(t.processor.pair, a, b, opts), nil
}

// read returns at least enough tokens of text, or all of them.
func (t *Tokenizer) read(text string, enough int, opts EncodeOptions) (_ sequence, err error) {
	defer catchPatternFailure(&err)
	if opts.Offsets || t.startMark != "" && len(t.normalizer.steps) > 0 { // only offsets show where the text starts
		return t.locate(text, enough)
	}
	return sequence{ids: t.tokenize(text, enough)}, nil
}

func (t *Tokenizer) readPair(first, second string, enough int, opts EncodeOptions) (a, b sequence, err error) {
	a, err = t.read(first, enough, opts)
	if err == nil {
		b, err = t.read(second, enough, opts)
	}
	return a, b, err
}

// room returns how many ids opts leaves for the texts themselves.
func (t template) room(opts EncodeOptions) (int, error) {
	special := 0
	if !opts.OmitSpecial {
		special = t.specialCount()
	}
	switch {
	case opts.MaxLength == 0:
		return math.MaxInt, nil
	case opts.MaxLength < 0:
		return 0, fmt.Errorf("tokenizer: maximum length %d is negative", opts.MaxLength)
	case opts.MaxLength < special:
		return 0, fmt.Errorf("tokenizer: maximum length %d is less than the %d special tokens", opts.MaxLength, special)
	}
	return opts.MaxLength - special, nil
}

// shareRoom gives the shorter text up to half of room, and the longer the rest.
func shareRoom(shorter, longer sequence, room int) (sequence, sequence) {
	shorter = shorter.cut(room / 2)
	return shorter, longer.cut(room - len(shorter.ids))
}

// tokenize returns the ids of text, stopping after the first word that brings
// their number to enough.
func (t *Tokenizer) tokenize(text string, enough int) []int32 {
	ids := make([]int32, 0, min(enough, len(text)/3+1, chunkLen))
	onAdded := func(id int32, _, _ int) { ids = append(ids, id) }
	onWord := func(word string, _ int) bool {
		ids = t.model.appendIDs(ids, word)
		return len(ids) < enough
	}
	onNormalized := func(text string, _ int) bool { return t.splitWords(text, len(ids) == 0, onWord) }
	onRaw := func(text string, _ int) bool {
		return t.added.normalized.split(t.normalizer.apply(text), t.admits, onAdded, onNormalized)
	}
	for text != "" {
		n := t.chunker.next(text)
		if !t.added.raw.split(validUTF8(text[:n]), t.admits, onAdded, onRaw) {
			break
		}
		text = text[n:]
	}
	return ids
}

// splitWords pre-tokenizes normalised text, which may be the first to be encoded.
func (t *Tokenizer) splitWords(text string, first bool, onWord wordFunc) bool {
	if first && t.lacksStartMark(text) {
		text = t.startMark + text
	}
	return t.preTokenizer.split(text, onWord)
}

func (t *Tokenizer) lacksStartMark(text string) bool {
	return t.startMark != "" && text[0] != ' ' && !strings.HasPrefix(text, t.startMark)
}

// validUTF8 writes one U+FFFD for each stray byte or unfinished character.
func validUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var valid strings.Builder
	for text != "" {
		r, size := firstRune(text)
		valid.WriteRune(r)
		text = text[size:]
	}
	return valid.String()
}

// firstRune takes an unfinished character as one U+FFFD.
func firstRune(text string) (rune, int) {
	r, size := utf8.DecodeRuneInString(text)
	if r == utf8.RuneError {
		for size < len(text) && !utf8.FullRuneInString(text[:size+1]) {
			size++
		}
	}
	return r, size
}
