package tokenizer

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"
)

// spaceMark stands for a space in SentencePiece's vocabularies.
const spaceMark = "▁"

// noToken is the id of a token that the vocabulary lacks.
const noToken = -1

// bpe starts with a token for each character of a word, and joins neighbours
// in the order of its merges.
type bpe struct {
	bpeSettings
	vocab  *vocabulary
	merges mergeTable

	lowRunes    [0x180]int32  // the ids of the commonest characters, all the byte-level ones among them
	cutsAtMarks bool          // no merge joins a word to the space mark after it
	whole       []atomic.Bool // for each entry of vocab, whether merging is known to rebuild it
}

type bpeSettings struct {
	unknown      int32 // or noToken, to drop unknown characters
	fuseUnknown  bool
	fallback     *byteTokens
	ignoreMerges bool // a word that is in the vocabulary is one token
}

func parseBPE(spec *modelSpec) (model, error) {
	switch {
	case spec.Dropout != 0:
		return nil, unsupportedError{"BPE setting", "dropout"}
	case spec.Prefix != nil && *spec.Prefix != "":
		return nil, unsupportedError{"BPE setting", "continuing_subword_prefix"}
	case spec.Suffix != "":
		return nil, unsupportedError{"BPE setting", "end_of_word_suffix"}
	}
	vocab, err := parseVocabulary(spec.Vocab)
	if err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	merges, err := parseMerges(spec.Merges, vocab)
	if err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	settings := bpeSettings{unknown: noToken, fuseUnknown: spec.FuseUnknown, ignoreMerges: spec.IgnoreMerges}
	if spec.UnknownToken != nil {
		var ok bool
		settings.unknown, ok = vocab.id(*spec.UnknownToken)
		if !ok {
			return nil, fmt.Errorf("model: unk_token %q is not in the vocab", *spec.UnknownToken)
		}
	}
	if spec.ByteFallback {
		settings.fallback = newByteTokens(vocab)
	}
	return newBPE(vocab, merges, settings), nil
}

func newBPE(vocab *vocabulary, merges mergeTable, settings bpeSettings) *bpe {
	b := &bpe{bpeSettings: settings, vocab: vocab, merges: merges, whole: make([]atomic.Bool, vocab.size())}
	for r := range b.lowRunes {
		b.lowRunes[r] = vocab.idOrNone(string(rune(r)))
	}
	b.cutsAtMarks = !b.ignoreMerges && vocab.idOrNone(spaceMark) != noToken
	for i := 0; b.cutsAtMarks && i < vocab.size(); i++ {
		token := vocab.tokenAt(i)
		b.cutsAtMarks = markedWordLen(token) == len(token)
	}
	return b
}

// markedWordLen returns the length of the space marks that start text, with what follows up to the next one.
func markedWordLen(text string) int {
	word := strings.TrimLeft(text, spaceMark)
	if i := strings.Index(word, spaceMark); i >= 0 {
		return len(text) - len(word) + i
	}
	return len(text)
}

func (b *bpe) vocabulary() *vocabulary { return b.vocab }

func (b *bpe) appendIDs(ids []int32, word string) []int32 {
	// Llama 2 has no pre-tokenizer, so that its one word is the whole text.
	for word != "" {
		n := len(word)
		if b.cutsAtMarks {
			n = markedWordLen(word)
		}
		ids, word = b.appendWord(ids, word[:n]), word[n:]
	}
	return ids
}

var mergers = sync.Pool{New: func() any { return new(merger) }}

func (b *bpe) appendWord(ids []int32, word string) []int32 {
	entry, listed := b.vocab.index(word)
	if listed && (b.ignoreMerges || b.whole[entry].Load()) {
		return append(ids, b.vocab.entries[entry].id)
	}
	start := len(ids)
	ids = b.appendCharacters(ids, word)
	m := mergers.Get().(*merger)
	ids = ids[:start+m.merge(ids[start:], b.merges)]
	mergers.Put(m)
	if listed && len(ids) == start+1 && ids[start] == b.vocab.entries[entry].id {
		b.whole[entry].Store(true)
	}
	return ids
}

// appendCharacters follows Python in holding an unknown token back until the next
// known character, so that the bytes of a character in between come before it.
func (b *bpe) appendCharacters(ids []int32, word string) []int32 {
	held := false
	for i, r := range word {
		char := word[i : i+utf8.RuneLen(r)]
		switch id := b.characterID(r, char); {
		case id != noToken:
			if held {
				ids = append(ids, b.unknown)
			}
			ids, held = append(ids, id), false
		case b.fallback.spells(char):
			ids = b.fallback.appendIDs(ids, char)
		case held && !b.fuseUnknown:
			ids = append(ids, b.unknown)
		default:
			held = b.unknown != noToken
		}
	}
	if held {
		ids = append(ids, b.unknown)
	}
	return ids
}

func (b *bpe) characterID(r rune, char string) int32 {
	if int(r) < len(b.lowRunes) {
		return b.lowRunes[r]
	}
	return b.vocab.idOrNone(char)
}

// byteTokens holds the ids of <0x00> to <0xFF>. It is nil without byte fallback.
type byteTokens [256]int32

func newByteTokens(vocab *vocabulary) *byteTokens {
	var t byteTokens
	for b := range t {
		t[b] = vocab.idOrNone(fmt.Sprintf("<0x%02X>", b))
	}
	return &t
}

func (t *byteTokens) spells(text string) bool {
	for i := range len(text) {
		if t == nil || t[text[i]] == noToken {
			return false
		}
	}
	return true
}

func (t *byteTokens) appendIDs(ids []int32, text string) []int32 {
	for i := range len(text) {
		ids = append(ids, t[text[i]])
	}
	return ids
}
