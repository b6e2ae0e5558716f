package tokenizer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf8"
)

// vocabulary maps tokens to ids and back. It is three flat arrays, which load
// faster than a map of strings and give the garbage collector nothing to scan.
type vocabulary struct {
	text    string       // every token, end to end
	entries []vocabEntry // in order of id
	slots   []uint32     // hash table of 1 + an index into entries, 0 if free
	seed    maphash.Seed
	longest int // in bytes
}

type vocabEntry struct {
	start, end uint32
	id         int32
}

func (v *vocabulary) size() int { return len(v.entries) }

func (v *vocabulary) id(token string) (int32, bool) {
	id := v.idOrNone(token)
	return max(id, 0), id != noToken
}

func (v *vocabulary) idOrNone(token string) int32 {
	if i, ok := v.index(token); ok {
		return v.entries[i].id
	}
	return noToken
}

func (v *vocabulary) unknownID(token string) (int32, error) {
	id, ok := v.id(token)
	if !ok {
		return 0, fmt.Errorf("model: unk_token %q is not in the vocab", token)
	}
	return id, nil
}

// index returns the place of token in entries.
func (v *vocabulary) index(token string) (int, bool) {
	if len(token) > v.longest {
		return 0, false
	}
	slot := *v.slot([]byte(token))
	return int(slot) - 1, slot != 0
}

func (v *vocabulary) tokenAt(index int) string {
	return v.text[v.entries[index].start:v.entries[index].end]
}

func (v *vocabulary) idOfBytes(token []byte) (int32, bool) {
	if slot := *v.slot(token); slot != 0 {
		return v.entries[slot-1].id, true
	}
	return 0, false
}

func (v *vocabulary) token(id int32) (string, bool) {
	if uint(id) < uint(len(v.entries)) && v.entries[id].id == id && (id == 0 || v.entries[id-1].id != id) {
		return v.tokenAt(int(id)), true // ids seldom have gaps
	}
	i, ok := slices.BinarySearchFunc(v.entries, id, func(e vocabEntry, id int32) int { return cmp.Compare(e.id, id) })
	if !ok {
		return "", false
	}
	return v.tokenAt(i), true
}

// slot returns the slot that holds token, or else the free one where it belongs.
func (v *vocabulary) slot(token []byte) *uint32 {
	for i := maphash.Bytes(v.seed, token); ; i++ {
		slot := &v.slots[i&uint64(len(v.slots)-1)]
		if *slot == 0 {
			return slot
		}
		if e := v.entries[*slot-1]; v.text[e.start:e.end] == string(token) {
			return slot
		}
	}
}

// newVocabulary indexes entries, which point into text. A repeated token
// has the last of its ids, and is returned too.
func newVocabulary(text []byte, entries []vocabEntry) (v *vocabulary, repeated []byte) {
	slices.SortStableFunc(entries, func(a, b vocabEntry) int { return cmp.Compare(a.id, b.id) })
	v = &vocabulary{
		text:    string(text),
		entries: entries,
		slots:   make([]uint32, 1<<bits.Len(uint(2*len(entries)))),
		seed:    maphash.MakeSeed(),
	}
	for i, e := range entries {
		token := text[e.start:e.end]
		slot := v.slot(token)
		if *slot != 0 {
			repeated = token
		}
		*slot = uint32(i + 1)
		v.longest = max(v.longest, len(token))
	}
	return v, repeated
}

// maxTokenLen bounds the tokens of a list, since Unigram and SentencePiece's merges try every prefix.
const maxTokenLen = 4096

// vocabularyOfList numbers tokens from 0.
func vocabularyOfList(tokens []string) (*vocabulary, error) {
	var text []byte
	entries := make([]vocabEntry, len(tokens))
	for id, token := range tokens {
		switch {
		case len(token) > maxTokenLen:
			return nil, fmt.Errorf("vocab: token %d has %d bytes, and the limit is %d", id, len(token), maxTokenLen)
		case len(text) > math.MaxInt32-maxTokenLen:
			return nil, errors.New("vocab is too large")
		case !utf8.ValidString(token):
			return nil, fmt.Errorf("vocab: token %q is not valid UTF-8", token)
		}
		entries[id] = vocabEntry{uint32(len(text)), uint32(len(text) + len(token)), int32(id)}
		text = append(text, token...)
	}
	v, _ := newVocabulary(text, entries)
	return v, nil
}

// parseVocabulary reads an object from token to id that is known to be valid JSON.
func parseVocabulary(object []byte) (*vocabulary, error) {
	if len(object) == 0 || object[0] != '{' {
		return nil, errors.New("vocab is missing or is not a JSON object")
	}
	if len(object) > math.MaxInt32-1 {
		return nil, fmt.Errorf("vocab of %d bytes is too large", len(object))
	}
	text := make([]byte, 0, len(object)/2)
	entries := make([]vocabEntry, 0, bytes.Count(object, []byte(`":`)))
	for {
		quote := bytes.IndexByte(object, '"')
		if quote < 0 {
			v, repeated := newVocabulary(text, entries)
			if repeated != nil {
				return nil, fmt.Errorf("vocab lists %q twice", repeated)
			}
			return v, nil
		}
		token, rest, err := cutString(object[quote:])
		if err != nil {
			return nil, err
		}
		start := bytes.IndexByte(rest, ':') + 1
		end := start
		for rest[end] != ',' && rest[end] != '}' {
			end++
		}
		id, err := strconv.ParseUint(string(bytes.TrimSpace(rest[start:end])), 10, 31)
		if err != nil {
			return nil, fmt.Errorf("vocab: the id of %q is not a whole number from 0 to %d", token, math.MaxInt32)
		}
		entries = append(entries, vocabEntry{uint32(len(text)), uint32(len(text) + len(token)), int32(id)})
		text, object = append(text, token...), rest[end:]
	}
}

// cutString returns the value of the JSON string that starts data, and what follows it.
func cutString(data []byte) (value, rest []byte, err error) {
	end, escaped := 1, false
	for ; data[end] != '"'; end++ {
		if data[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	value, rest = data[1:end], data[end+1:]
	if !utf8.Valid(value) {
		return nil, nil, fmt.Errorf("vocab: token %q is not valid UTF-8", value)
	}
	if escaped {
		var unescaped string
		err = json.Unmarshal(data[:end+1], &unescaped)
		value = []byte(unescaped)
	}
	return value, rest, err
}
