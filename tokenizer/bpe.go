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
	ignoreMerges bool   // a word that is in the vocabulary is one token
	suffix       string // follows the last character of a word
}

func parseBPE(spec *modelSpec) (model, error) {
	switch {
	case spec.Dropout != 0:
		return nil, unsupportedError{"BPE setting", "dropout"}
	case spec.Prefix != nil && *spec.Prefix != "":
		return nil, unsupportedError{"BPE setting", "continuing_subword_prefix"}
	}
	vocab, err := parseVocabulary(spec.Vocab)
	if err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	merges, err := parseMerges(spec.Merges, vocab)
	if err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	settings := bpeSettings{
		unknown: noToken, fuseUnknown: spec.FuseUnknown, ignoreMerges: spec.IgnoreMerges, suffix: spec.Suffix,
	}
	if spec.UnknownToken != nil {
		settings.unknown, err = vocab.unknownID(*spec.UnknownToken)
		if err != nil {
			return nil, err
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
	b.cutsAtMarks = !b.ignoreMerges && b.suffix == "" && vocab.idOrNone(spaceMark) != noToken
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
	ids = b.appendCharacters(ids, word, nil)
	m := mergers.Get().(*merger)
	ids = ids[:start+m.merge(ids[start:], b.merges)]
	mergers.Put(m)
	if listed && len(ids) == start+1 && ids[start] == b.vocab.entries[entry].id {
		b.whole[entry].Store(true)
	}
	return ids
}

// appendPieces follows Python in laying the tokens end to end, even where a character was dropped.
func (b *bpe) appendPieces(pieces []piece, word string) []piece {
	entry, listed := b.vocab.index(word)
	if listed && b.ignoreMerges {
		return append(pieces, piece{b.vocab.entries[entry].id, 0, len(word)})
	}
	sizes := make([]int, 0, 32)
	ids := b.appendCharacters(make([]int32, 0, 32), word, &sizes)
	m := mergers.Get().(*merger)
	defer mergers.Put(m)
	var at int32
	end := 0
	for _, id := range ids[:m.merge(ids, b.merges)] {
		start := end
		for next := m.links[at].next; at < next; at++ {
			end += sizes[at]
		}
		pieces = append(pieces, piece{id, start, end})
	}
	return pieces
}

// appendCharacters follows Python in holding an unknown token back until the next known character, so that
// the bytes of a character in between come before it. Unless sizes is nil, it gets each token's bytes in word.
func (b *bpe) appendCharacters(ids []int32, word string, sizes *[]int) []int32 {
	add := func(id int32, size int) {
		ids = append(ids, id)
		if sizes != nil {
			*sizes = append(*sizes, size)
		}
	}
	held := 0 // bytes of unknown characters
	for i, r := range word {
		size := utf8.RuneLen(r)
		char := word[i : i+size]
		id := b.characterID(r, char)
		if b.suffix != "" && i+size == len(word) {
			char += b.suffix
			id = b.vocab.idOrNone(char)
		}
		switch {
		case id != noToken:
			if held > 0 {
				add(b.unknown, held)
			}
			add(id, size)
			held = 0
		case b.fallback.spells(char):
			for j := range len(char) {
				add(b.fallback[char[j]], 1)
			}
		case held > 0 && !b.fuseUnknown:
			add(b.unknown, held)
			held = size
		case b.unknown != noToken:
			held += size
		}
	}
	if held > 0 {
		add(b.unknown, held)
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
