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
}

// An Encoding is a model's input for one text or one pair of texts.
type Encoding struct {
	// IDs holds the id of each token.
	IDs []int32

	// TypeIDs holds the segment of each token: for BERT, 0 in the first text
	// and 1 in the second.
	TypeIDs []int32
}

// Encode returns the tokens of text, in time at most n log n in its length. Invalid
// UTF-8 is read as U+FFFD, as by Python's errors="replace". It fails only if
// opts.MaxLength is negative or too small for the special tokens.
func (t *Tokenizer) Encode(text string, opts EncodeOptions) (Encoding, error) {
	room, err := t.processor.single.room(opts)
	if err != nil {
		return Encoding{}, err
	}
	ids := t.tokenize(text, room)
	return t.processor.single.fill(ids[:min(len(ids), room)], nil, opts.OmitSpecial), nil
}

// EncodePair is like [Tokenizer.Encode] for two texts that the model reads
// together, such as a question and a passage.
func (t *Tokenizer) EncodePair(first, second string, opts EncodeOptions) (Encoding, error) {
	room, err := t.processor.pair.room(opts)
	if err != nil {
		return Encoding{}, err
	}
	a, b := t.tokenize(first, room), t.tokenize(second, room)
	// An odd id goes to the longer text, so read on until one of them ends.
	for enough := room; room%2 == 1 && min(len(a), len(b)) >= enough; {
		enough *= 4
		a, b = t.tokenize(first, enough), t.tokenize(second, enough)
	}
	if len(a) > len(b) {
		b, a = shareRoom(b, a, room)
	} else {
		a, b = shareRoom(a, b, room)
	}
	return t.processor.pair.fill(a, b, opts.OmitSpecial), nil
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
func shareRoom(shorter, longer []int32, room int) ([]int32, []int32) {
	shorter = shorter[:min(len(shorter), room/2)]
	return shorter, longer[:min(len(longer), room-len(shorter))]
}

// tokenize returns the ids of text, stopping after the first word that brings
// their number to enough.
func (t *Tokenizer) tokenize(text string, enough int) []int32 {
	ids := make([]int32, 0, min(enough, len(text)/3+1, chunkLen))
	onAdded := func(id int32) { ids = append(ids, id) }
	onWord := func(word string) bool {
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
func (t *Tokenizer) splitWords(text string, first bool, onWord func(string) bool) bool {
	if first && t.startMark != "" && text[0] != ' ' && !strings.HasPrefix(text, t.startMark) {
		text = t.startMark + text
	}
	return t.preTokenizer.split(text, onWord)
}

// validUTF8 writes one U+FFFD for each stray byte or unfinished character.
func validUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var valid strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError {
			for size < len(text) && !utf8.FullRuneInString(text[:size+1]) {
				size++
			}
		}
		valid.WriteRune(r)
		text = text[size:]
	}
	return valid.String()
}
