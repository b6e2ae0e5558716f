package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// FromGGUF returns the tokenizer in the metadata of a GGUF file, as package gguf gives it.
//
// Its tokenizer.ggml.model must be "llama" (SentencePiece's BPE), "gemma4" or "gpt2" (byte-level BPE). For the
// last, tokenizer.ggml.pre must be gpt-2, gpt-4o, llama-bpe, qwen2, qwen35, smollm, tekken,
// or another name for one of their patterns.
// Anything else is refused with an error that names it and matches [errors.ErrUnsupported].
func FromGGUF(metadata map[string]any) (*Tokenizer, error) {
	t, err := (&ggufReader{metadata: metadata}).tokenizer()
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	return t, nil
}

const ggufPrefix = "tokenizer.ggml."

// The values of tokenizer.ggml.token_type.
const (
	ggufNormal int32 = iota + 1
	ggufUnknown
	ggufControl
	ggufUserDefined
)

// ggufReader keeps the first error among the values that it has read.
type ggufReader struct {
	metadata map[string]any
	err      error
}

// ggufValue returns the value of a key, or absent if there is none.
func ggufValue[T any](r *ggufReader, key string, absent T) T {
	stored, present := r.metadata[key]
	value, ok := stored.(T)
	if ok {
		return value
	}
	if present {
		r.err = cmp.Or(r.err, fmt.Errorf("%s is a %T, want %T", key, stored, absent))
	}
	return absent
}

// ggufPerToken returns a list that must have an element for each token.
func ggufPerToken[T any](r *ggufReader, name string, count int, absent []T) []T {
	list := ggufValue(r, ggufPrefix+name, absent)
	if len(list) != count {
		r.err = cmp.Or(r.err, fmt.Errorf("%s%s has %d values for %d tokens", ggufPrefix, name, len(list), count))
		return make([]T, count)
	}
	return list
}

func (r *ggufReader) tokens() []string { return ggufValue[[]string](r, ggufPrefix+"tokens", nil) }

// specialID returns the id of a token such as "bos", or noToken.
func (r *ggufReader) specialID(name string) int32 {
	key := ggufPrefix + name + "_token_id"
	if _, present := r.metadata[key]; !present {
		return noToken
	}
	id := ggufValue(r, key, uint32(0))
	if count := len(r.tokens()); uint64(id) >= uint64(count) {
		r.err = cmp.Or(r.err, fmt.Errorf("%s %d is not among the %d tokens", key, id, count))
		return noToken
	}
	return int32(id)
}

func (r *ggufReader) tokenizer() (*Tokenizer, error) {
	kind, tokens := ggufValue(r, ggufPrefix+"model", ""), r.tokens()
	types := ggufPerToken(r, "token_type", len(tokens), slices.Repeat([]int32{ggufNormal}, len(tokens)))
	switch {
	case r.err != nil:
		return nil, r.err
	case kind != "" && kind != "gpt2" && kind != "llama" && kind != "gemma4":
		return nil, unsupportedError{ggufPrefix + "model", kind}
	case kind == "" || len(tokens) == 0:
		return nil, errors.New("the file has no tokenizer: it lacks tokenizer.ggml.model or tokenizer.ggml.tokens")
	}
	vocab, err := vocabularyOfList(tokens)
	if err != nil {
		return nil, err
	}
	t := &Tokenizer{}
	switch kind {
	case "gpt2":
		err = r.readByteLevel(t, vocab)
	case "gemma4":
		var merges mergeTable
		merges, err = r.merges(vocab)
		r.readSentencePiece(t, vocab, merges, types, false)
	default:
		merges := mergesOfScores(vocab, ggufPerToken[float32](r, "scores", vocab.size(), nil), types)
		r.readSentencePiece(t, vocab, merges, types, true)
	}
	// Phi-3's markers swallow the space after them. The format cannot say so, and llama.cpp goes by the name.
	name := strings.ToLower(ggufValue(r, "general.name", ""))
	strips := strings.Contains(name, "phi-3") || strings.Contains(name, "phi3")
	var added []addedToken
	for id, token := range tokens {
		if ggufUnknown <= types[id] && types[id] <= ggufUserDefined {
			added = append(added, addedToken{
				Content: token, Special: types[id] != ggufUserDefined,
				RightStrip: strips && token != "<unk>" && token != "<s>" && token != "<|endoftext|>",
			})
		}
	}
	t.added = newAddedTokens(added, vocab, t.normalizer)
	return t, cmp.Or(r.err, err)
}

func (r *ggufReader) readByteLevel(t *Tokenizer, vocab *vocabulary) error {
	name := ggufValue(r, ggufPrefix+"pre", "")
	if name == "" {
		return errors.New("the file has no tokenizer.ggml.pre to say how words are split; convert the model again")
	}
	i := slices.IndexFunc(ggufFamilies, func(f ggufFamily) bool { return slices.Contains(f.names, name) })
	if i < 0 {
		return unsupportedError{ggufPrefix + "pre", name}
	}
	family := ggufFamilies[i]
	merges, err := r.merges(vocab)
	if err != nil {
		return err
	}
	words, err := family.splitter()
	if err != nil {
		return err
	}
	if family.composes {
		t.normalizer.add(nfc.step())
	}
	t.preTokenizer = chained{first: words, second: &byteLevel{}}
	t.model = newBPE(vocab, merges, bpeSettings{unknown: noToken, ignoreMerges: family.ignoreMerges})
	t.processor = r.processor(family.addBOS)
	t.decoder.steps = append(t.decoder.steps, startByteLevel)
	return nil
}

func (r *ggufReader) merges(vocab *vocabulary) (mergeTable, error) {
	lines := ggufValue[[]string](r, ggufPrefix+"merges", nil)
	if lines == nil {
		return nil, errors.New("the file has no tokenizer.ggml.merges")
	}
	return mergesOfLines(lines, vocab)
}

// readSentencePiece puts a space before each text if the file says so, or else if addsSpace does.
func (r *ggufReader) readSentencePiece(
	t *Tokenizer, vocab *vocabulary, merges mergeTable, types []int32, addsSpace bool,
) {
	unknown := int32(slices.Index(types, ggufUnknown))
	t.model = newBPE(vocab, merges, bpeSettings{unknown: unknown, fuseUnknown: true, fallback: newByteTokens(vocab)})
	t.preTokenizer = wholeText{}
	t.processor = r.processor(true)
	restoreSpaces := (&metaspace{Mark: spaceMark, Scheme: "never"}).startDecoding
	t.decoder.steps = append(t.decoder.steps, restoreSpaces, startByteFallback)
	if ggufValue(r, ggufPrefix+"add_space_prefix", addsSpace) {
		t.normalizer.add(prepender(spaceMark))
		t.decoder.steps = append(t.decoder.steps, (&stripDecoder{Content: " ", Start: 1, fused: true}).start)
	}
	t.normalizer.add(replacer{literalPattern(" "), spaceMark}.step())
}

// mergesOfScores joins any two tokens that spell a third, the highest score first.
func mergesOfScores(vocab *vocabulary, scores []float32, types []int32) mergeTable {
	ascending := slices.Sorted(slices.Values(scores))
	table := make(mergeTable, 2*len(scores))
	for id, score := range scores {
		if types[id] != ggufNormal {
			continue
		}
		below, _ := slices.BinarySearch(ascending, score)
		token := vocab.tokenAt(id)
		for cut := 1; cut < len(token); cut++ {
			if !utf8.RuneStart(token[cut]) {
				continue
			}
			if left, right := vocab.idOrNone(token[:cut]), vocab.idOrNone(token[cut:]); min(left, right) != noToken {
				table[pairKey(left, right)] = merge{uint32(len(scores) - below), int32(id)}
			}
		}
	}
	return table
}

// processor puts the tokens that the file asks for around each text.
func (r *ggufReader) processor(addBOS bool) postProcessor {
	end := func(name string, wanted bool) []int32 {
		if !ggufValue(r, ggufPrefix+"add_"+name+"_token", wanted) {
			return nil
		}
		id := r.specialID(name)
		if id == noToken {
			r.err = cmp.Or(r.err, fmt.Errorf("the file has no %s%s_token_id to add to each text", ggufPrefix, name))
		}
		return []int32{id}
	}
	bos, eos := end("bos", addBOS), end("eos", false)
	first := template{{ids: bos}, {source: firstText}, {ids: eos}}
	second := template{{ids: bos, typeID: 1}, {source: secondText, typeID: 1}, {ids: eos, typeID: 1}}
	return postProcessor{single: first, pair: slices.Concat(first, second)}
}
