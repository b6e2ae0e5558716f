package tokenizer

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// unknownPenalty is how far below the least likely token an unknown character scores.
const unknownPenalty = 10

// unigram splits a word into the tokens whose scores have the highest sum.
type unigram struct {
	vocab        *vocabulary
	scores       []float64 // by id
	prefixes     prefixFilter
	unknown      int32
	unknownScore float64
	fallback     *byteTokens
	inFloat32    bool    // sums are rounded as SentencePiece rounds them, which settles ties
	startScore   float64 // what they start from
}

func parseUnigram(spec *modelSpec) (model, error) {
	tokens, scores, err := parseScoredTokens(spec.Vocab, spec.exactScores)
	if err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	if spec.UnknownID == nil {
		return nil, unsupportedError{"model", "Unigram without unk_id"}
	}
	return newUnigram(tokens, scores, *spec.UnknownID, spec.ByteFallback)
}

func newUnigram(tokens []string, scores []float64, unknown int32, byteFallback bool) (model, error) {
	if unknown < 0 || int(unknown) >= len(tokens) {
		return nil, fmt.Errorf("model: unk_id %d is not among the %d tokens", unknown, len(tokens))
	}
	vocab, err := vocabularyOfList(tokens)
	if err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	u := &unigram{
		vocab:        vocab,
		scores:       scores,
		prefixes:     newPrefixFilter(vocab),
		unknown:      unknown,
		unknownScore: slices.Min(scores) - unknownPenalty,
	}
	if byteFallback {
		u.fallback = newByteTokens(vocab)
	}
	return u, nil
}

// parseScoredTokens reads a list of [token, score] that is known to be valid JSON.
func parseScoredTokens(list []byte, exact bool) (tokens []string, scores []float64, err error) {
	errForm := errors.New("vocab is not a list of tokens, each with its score")
	for separator := "["; ; separator = "," {
		rest, ok := cutPunctuation(list, separator)
		if !ok && len(tokens) > 0 {
			return tokens, scores, nil
		}
		rest, opens := cutPunctuation(rest, "[")
		if !ok || !opens || rest[0] != '"' {
			return nil, nil, errForm
		}
		token, rest, err := cutString(rest)
		if err != nil {
			return nil, nil, err
		}
		rest, _ = cutPunctuation(rest, ",")
		number, rest, _ := bytes.Cut(rest, []byte("]"))
		score, err := parseScore(string(bytes.TrimSpace(number)), exact)
		if err != nil {
			return nil, nil, errForm
		}
		tokens, scores, list = append(tokens, string(token)), append(scores, score), rest
	}
}

func cutPunctuation(data []byte, mark string) ([]byte, bool) {
	rest, ok := bytes.CutPrefix(bytes.TrimSpace(data), []byte(mark))
	return bytes.TrimSpace(rest), ok
}

// parseScore, unless it is exact, rounds twice as the Python library's JSON reader does: first the
// digits, then their quotient by a power of ten. The last bit settles ties between splits.
func parseScore(number string, exact bool) (float64, error) {
	whole, fraction, _ := strings.Cut(number, ".")
	if digits, err := strconv.ParseInt(whole+fraction, 10, 64); err == nil && !exact {
		return float64(digits) / math.Pow10(len(fraction)), nil
	}
	return strconv.ParseFloat(number, 64)
}

func (u *unigram) vocabulary() *vocabulary { return u.vocab }

// bestSplit is the last token of the best split of a word up to some byte.
type bestSplit struct {
	score    float64
	id, size int32 // the size is 0 until a split is found
}

func (s *bestSplit) offer(score float64, id int32, size int) {
	if s.size == 0 || score > s.score {
		*s = bestSplit{score, id, int32(size)}
	}
}

// search returns the best split up to each byte of word, in scratch if that has room.
func (u *unigram) search(scratch []bestSplit, word string) []bestSplit {
	best := slices.Grow(scratch, len(word)+1)[:len(word)+1]
	best[0].score = u.startScore
	for start := range word {
		u.extend(best[start:], word[start:])
	}
	return best
}

// unknownStart returns where the run of unknown characters that ends at an offset starts.
func (u *unigram) unknownStart(best []bestSplit, offset int) int {
	for offset > 0 && best[offset].id == u.unknown {
		offset -= int(best[offset].size)
	}
	return offset
}

func (u *unigram) appendIDs(ids []int32, word string) []int32 {
	var scratch [48]bestSplit
	best := u.search(scratch[:0], word)
	first := len(ids)
	for end := len(word); end > 0; {
		id, start := best[end].id, end-int(best[end].size)
		if id == u.unknown {
			start = u.unknownStart(best, end)
			ids = u.appendUnknownReversed(ids, word[start:end])
		} else {
			ids = append(ids, id)
		}
		end = start
	}
	slices.Reverse(ids[first:])
	return ids
}

// appendPieces follows Python in giving each byte token the whole of its run of unknown characters.
func (u *unigram) appendPieces(pieces []piece, word string) []piece {
	var scratch [48]bestSplit
	best := u.search(scratch[:0], word)
	first := len(pieces)
	for end := len(word); end > 0; {
		ids, start := []int32{best[end].id}, end-int(best[end].size)
		if ids[0] == u.unknown {
			start = u.unknownStart(best, end)
			ids = u.appendUnknownReversed(nil, word[start:end])
		}
		for _, id := range ids {
			pieces = append(pieces, piece{id, start, end})
		}
		end = start
	}
	slices.Reverse(pieces[first:])
	return pieces
}

// roundAsSiglip follows SiglipTokenizer, which has SentencePiece encode the unknown token's spelling before the text.
func (u *unigram) roundAsSiglip() {
	prefix := spaceMark + "<unk>"
	u.inFloat32 = true
	// Without its last character, and then with that alone, since SentencePiece spells the token out.
	for _, part := range []string{prefix[:len(prefix)-1], prefix[len(prefix)-1:]} {
		u.startScore = u.search(nil, part)[len(part)].score
	}
}

func (u *unigram) sum(a, b float64) float64 {
	if u.inFloat32 {
		return float64(float32(a) + float32(b))
	}
	return a + b
}

// extend offers each token that starts text to the split that ends where it does.
func (u *unigram) extend(best []bestSplit, text string) {
	_, charLen := utf8.DecodeRuneInString(text)
	knownChar := false
	var hash prefixHash
	for size := 1; size <= min(len(text), u.vocab.longest); size++ {
		hash = hash.add(text[size-1])
		if !u.prefixes.mayHold(hash) {
			break
		}
		if !u.prefixes.mayHold(hash.add(tokenEnd)) {
			continue
		}
		if id, ok := u.vocab.id(text[:size]); ok {
			best[size].offer(u.sum(best[0].score, u.scores[id]), id, size)
			knownChar = knownChar || size == charLen
		}
	}
	if !knownChar {
		best[charLen].offer(u.sum(best[0].score, u.unknownScore), u.unknown, charLen)
	}
}

// appendUnknownReversed appends the ids of a run of unknown characters, last first.
func (u *unigram) appendUnknownReversed(ids []int32, run string) []int32 {
	if id, ok := u.vocab.id(run); ok {
		return append(ids, id)
	}
	if !u.fallback.spells(run) {
		return append(ids, u.unknown)
	}
	ids = u.fallback.appendIDs(ids, run)
	slices.Reverse(ids[len(ids)-len(run):])
	return ids
}

// prefixFilter has a bit set for the hash of every prefix of every token. It ends a search
// almost as early as a trie would, and takes a small part of a trie's time to build.
type prefixFilter struct {
	words []uint64
	shift int
}

// tokenEnd follows each token in the filter. It is in no UTF-8.
const tokenEnd = 0xff

type prefixHash uint64

func (h prefixHash) add(b byte) prefixHash { return (h ^ prefixHash(b) + 1) * 0x9e3779b97f4a7c15 }

func newPrefixFilter(vocab *vocabulary) prefixFilter {
	width := max(6, bits.Len(uint(len(vocab.text)))+1)
	f := prefixFilter{make([]uint64, 1<<(width-6)), 64 - width}
	for i := range vocab.size() {
		var hash prefixHash
		for _, b := range append([]byte(vocab.tokenAt(i)), tokenEnd) {
			hash = hash.add(b)
			bit := hash >> f.shift
			f.words[bit/64] |= 1 << (bit % 64)
		}
	}
	return f
}

func (f prefixFilter) mayHold(hash prefixHash) bool {
	bit := hash >> f.shift
	return f.words[bit/64]>>(bit%64)&1 != 0
}
