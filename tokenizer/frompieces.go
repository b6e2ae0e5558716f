package tokenizer

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// readSentencePiece reads a model file as transformers converts it for a class.
func (spec *fileSpec) readSentencePiece(path string, c *tokenizerConfig) error {
	if err := checkSize(path); err != nil {
		return err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	m, err := parsePieceModel(data)
	if err == nil {
		err = spec.convertPieces(m, c)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (spec *fileSpec) convertPieces(m *pieceModel, c *tokenizerConfig) (err error) {
	for id, token := range m.tokens {
		control := m.types[id] == ggufControl
		if control && c.class != "Siglip" || m.types[id] == ggufUserDefined && c.class == "Llama" {
			spec.impliedTokens = append(spec.impliedTokens, addedToken{Content: token, Special: control})
		}
	}
	var steps []object
	if len(m.charsMap) > 0 {
		steps = []object{{"type": "Precompiled", "precompiled_charsmap": m.charsMap}}
	}
	spec.Normalizer = sequenceOf("normalizers", steps...)
	spec.Model = &modelSpec{Type: "BPE"}
	if c.class == "" {
		spec.followPieceSettings(m, steps, c)
	}
	switch {
	case c.class == "Llama":
		spec.Model.built, err = m.bpe(true)
	case c.class == "" && m.algorithm == bpeAlgorithm:
		spec.Model.built, err = m.bpe(false)
	default:
		spec.renumber(m, c)
		spec.Model.Type = "Unigram"
		fallsBack := m.byteFallback && (c.class == "" || c.class == "Siglip") // the other classes turn it off
		spec.Model.built, err = newUnigram(m.tokens, m.scores, m.unknown, fallsBack)
	}
	return err
}

// renumber adds the tokens that a class has beyond SentencePiece's. Models from fairseq have theirs first.
func (spec *fileSpec) renumber(m *pieceModel, c *tokenizerConfig) {
	var before, after, special []string
	replaced := 0
	switch c.class {
	case "XLMRoberta":
		before = []string{c.token("bos"), c.token("pad"), c.token("eos"), c.token("unk")}
		after, replaced, m.unknown = []string{c.token("mask")}, 3, 3
	case "Camembert":
		before = []string{"<s>NOTUSED", c.token("pad"), "</s>NOTUSED", c.token("unk"), "<unk>NOTUSED"}
		after, replaced, m.unknown = []string{c.token("mask")}, 1, 3
	case "T5":
		for i := int(c.ExtraIDs) - 1; i >= 0; i-- {
			after = append(after, fmt.Sprintf("<extra_id_%d>", i))
		}
		special = after
	}
	replaced = min(replaced, len(m.tokens))
	m.tokens = slices.Concat(before, m.tokens[replaced:], after)
	m.scores = slices.Concat(make([]float64, len(before)), m.scores[replaced:], make([]float64, len(after)))
	if c.class == "Camembert" {
		m.scores[len(before)-1] = -100
	}
	for _, token := range special {
		spec.impliedTokens = append(spec.impliedTokens, addedToken{Content: token, Special: true})
	}
}

// bpe joins any two pieces that spell a third. LlamaTokenizer ranks the results
// by id, and SentencePiece itself by score, among its normal pieces only.
func (m *pieceModel) bpe(asLlama bool) (model, error) {
	vocab, err := vocabularyOfList(m.tokens)
	if err != nil {
		return nil, err
	}
	merges := func(id int32) bool { return id != noToken && (asLlama || m.types[id] == ggufNormal) }
	var order []int32
	for id := range int32(len(m.tokens)) {
		if merges(id) {
			order = append(order, id)
		}
	}
	if !asLlama {
		slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(m.scores[b], m.scores[a]) })
	}
	table := make(mergeTable, 2*len(order))
	for _, id := range order {
		token := m.tokens[id]
		for cut := range token {
			left := vocab.idOrNone(token[:cut])
			if !merges(left) {
				continue
			}
			if right := vocab.idOrNone(token[cut:]); merges(right) {
				table[pairKey(left, right)] = merge{uint32(len(table)), id}
			}
		}
	}
	settings := bpeSettings{unknown: noToken, fuseUnknown: true}
	if asLlama || m.byteFallback {
		settings.fallback = newByteTokens(vocab)
	}
	if !asLlama {
		settings.unknown = int32(slices.Index(m.types, ggufUnknown))
		settings.ignoreMerges = slices.Contains(m.types, ggufUserDefined)
	}
	return newBPE(vocab, table, settings), nil
}

// followPieceSettings encodes as SentencePiece itself does, for a model that has no class.
func (spec *fileSpec) followPieceSettings(m *pieceModel, steps []object, c *tokenizerConfig) {
	if m.collapsesSpace {
		steps = append(steps, replacePart(`\A +| +\z`, ""), replacePart(" {2,}", " "))
	}
	if m.marksSpaces {
		steps = append(steps, object{"type": "Replace", "pattern": object{"String": " "}, "content": spaceMark})
	}
	var words []object
	if m.addsPrefix {
		scheme := "first"
		if valueOr(c.Legacy, true) {
			scheme, steps = "always", append(steps, replacePart(`\A▁`, "▁▁"))
		}
		words = append(words, metaspacePart(scheme, false))
		for id, token := range c.Added {
			token.Normalized = false
			c.Added[id] = token
		}
	}
	if whole := m.userDefinedPattern(); whole != "" {
		words = append(words, splitPart(whole, "Isolated", false))
	}
	spec.Normalizer = sequenceOf("normalizers", steps...)
	spec.PreTokenizer = sequenceOf("pretokenizers", words...)
	spec.Decoder = sentencePieceDecoder(m.addsPrefix)
	tokens := map[string]any{}
	for role, id := range map[string]int32{"bos": m.bos, "eos": m.eos, "unk": m.unknown} {
		if 0 <= id && int(id) < len(m.tokens) {
			tokens[role] = m.tokens[id]
		}
	}
	c.setDefaults(tokens)
}

// userDefinedPattern matches the longest of the pieces that SentencePiece never splits.
func (m *pieceModel) userDefinedPattern() string {
	var pieces []string
	for id, token := range m.tokens {
		if m.types[id] == ggufUserDefined {
			pieces = append(pieces, token)
		}
	}
	slices.SortStableFunc(pieces, func(a, b string) int { return len(b) - len(a) })
	for i, piece := range pieces {
		pieces[i] = regexp.QuoteMeta(piece)
	}
	return strings.Join(pieces, "|")
}
