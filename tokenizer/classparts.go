package tokenizer

import (
	"encoding/json"
	"maps"
	"slices"
)

// An object is a part as tokenizer.json would have it.
type object = map[string]any

// asJSON encodes a value that is built of strings, numbers, lists and objects, which cannot fail.
func asJSON(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

func sequenceOf(key string, parts ...object) json.RawMessage {
	return asJSON(object{"type": "Sequence", key: append([]object{}, parts...)})
}

func plainPart(kind string) object { return object{"type": kind} }

func replacePart(expression, content string) object {
	return object{"type": "Replace", "pattern": object{"Regex": expression}, "content": content}
}

func splitPart(expression, behavior string, invert bool) object {
	return object{"type": "Split", "pattern": object{"Regex": expression}, "behavior": behavior, "invert": invert}
}

func stripPart(left bool) object {
	return object{"type": "Strip", "strip_left": left, "strip_right": true}
}

func metaspacePart(scheme string, split bool) object {
	return object{"type": "Metaspace", "replacement": spaceMark, "prepend_scheme": scheme, "split": split}
}

// charsMapParts returns the Precompiled part of the normalizer, if it has one.
func (spec *fileSpec) charsMapParts() ([]object, error) {
	parts, err := readParts("normalizer", "normalizers", spec.Normalizer)
	for _, p := range parts {
		if p.kind == "Precompiled" {
			var found object
			err := p.settings(&found)
			return []object{found}, err
		}
	}
	return nil, err
}

// applyClass rewrites the parts that a class of transformers builds from its settings.
func (spec *fileSpec) applyClass(c *tokenizerConfig) error {
	switch spec.Model.kind() + " " + c.class {
	case "WordPiece Bert", "WordPiece MPNet":
		spec.Normalizer = asJSON(object{
			"type": "BertNormalizer", "lowercase": valueOr(c.Lowercase, true),
			"strip_accents": c.StripAccents, "handle_chinese_chars": c.Chinese,
		})
		if c.class == "MPNet" {
			spec.trims = []trim{{}}
		}
	case "BPE GPT2", "BPE Roberta", "BPE Qwen2", "BPE Whisper":
		return spec.useByteLevelSettings(c)
	case "BPE CLIP":
		spec.useCLIPParts()
	case "BPE Llama":
		return spec.useLlamaParts(c)
	case "Unigram XLMRoberta", "Unigram Camembert", "Unigram T5", "Unigram DebertaV2", "Unigram Siglip":
		return spec.useUnigramParts(c)
	}
	return nil
}

func (spec *fileSpec) useByteLevelSettings(c *tokenizerConfig) error {
	prefixSpace := valueOr(c.PrefixSpace, false)
	if c.class == "Roberta" {
		spec.trims = []trim{}
		if c.TrimOffsets {
			spec.trims = []trim{{keepsPrefix: prefixSpace}}
		}
	}
	parts, err := readParts("pre_tokenizer", "pretokenizers", spec.PreTokenizer)
	if err != nil {
		return err
	}
	changed := make([]object, len(parts))
	for i, p := range parts {
		if err := p.settings(&changed[i]); err != nil {
			return err
		}
		if p.kind == "ByteLevel" {
			maps.Copy(changed[i], object{"add_prefix_space": prefixSpace})
		}
	}
	spec.PreTokenizer = sequenceOf("pretokenizers", changed...)
	return nil
}

const clipPattern = `<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+`

func (spec *fileSpec) useCLIPParts() {
	spec.Model.Suffix, spec.trims = "</w>", []trim{}
	spec.Normalizer = sequenceOf("normalizers", plainPart("NFC"), replacePart(`\s+`, " "), plainPart("Lowercase"))
	spec.PreTokenizer = sequenceOf("pretokenizers",
		splitPart(clipPattern, "Removed", true), object{"type": "ByteLevel", "add_prefix_space": false})
	spec.Decoder, spec.decodesSuffix = asJSON(plainPart("ByteLevel")), true
}

// useLlamaParts marks spaces as LlamaTokenizer does, unless the file is byte-level and so only borrows its name.
func (spec *fileSpec) useLlamaParts(c *tokenizerConfig) error {
	parts, err := readParts("pre_tokenizer", "pretokenizers", spec.PreTokenizer)
	if err != nil || slices.ContainsFunc(parts, func(p part) bool { return p.kind == "ByteLevel" }) {
		return err
	}
	scheme := "first"
	if !valueOr(c.PrefixSpace, true) {
		scheme = "never"
	} else if valueOr(c.Legacy, false) {
		scheme = "always"
	}
	spec.Normalizer = nil
	spec.PreTokenizer = asJSON(metaspacePart(scheme, false))
	spec.Decoder = sentencePieceDecoder(scheme != "never")
	return nil
}

func sentencePieceDecoder(stripsPrefix bool) json.RawMessage {
	parts := []object{
		{"type": "Replace", "pattern": object{"String": spaceMark}, "content": " "},
		plainPart("ByteFallback"), plainPart("Fuse"),
	}
	if stripsPrefix {
		parts = append(parts, object{"type": "Strip", "content": " ", "start": 1})
	}
	return sequenceOf("decoders", parts...)
}

// useUnigramParts keeps only SentencePiece's table of replacements, around which each class puts its own steps.
func (spec *fileSpec) useUnigramParts(c *tokenizerConfig) error {
	steps, err := spec.charsMapParts()
	if err != nil {
		return err
	}
	scheme := "always"
	words := []object{plainPart("WhitespaceSplit")}
	switch c.class {
	case "XLMRoberta", "Camembert":
		if !valueOr(c.PrefixSpace, true) {
			scheme = "never"
		}
	case "DebertaV2":
		steps, words = debertaSteps(steps, c), nil
		if c.SplitPunctuation {
			words = []object{plainPart("Punctuation")}
		}
		if !valueOr(c.PrefixSpace, true) {
			scheme = "first"
		}
	case "Siglip":
		spec.Model.inFloat32 = true
		spec.Normalizer = sequenceOf("normalizers", siglipSteps(steps, c)...)
		spec.PreTokenizer, spec.Decoder = asJSON(metaspacePart(scheme, false)), sentencePieceDecoder(true)
		return nil
	}
	spec.Model.exactScores = true
	spec.Normalizer = sequenceOf("normalizers", steps...)
	spec.PreTokenizer = sequenceOf("pretokenizers", append(words, metaspacePart(scheme, true))...)
	spec.Decoder = asJSON(metaspacePart(scheme, true))
	return nil
}

func debertaSteps(charsMap []object, c *tokenizerConfig) []object {
	var steps []object
	if valueOr(c.Lowercase, false) {
		steps = append(steps, plainPart("Lowercase"))
	}
	if charsMap == nil {
		return append(steps, replacePart(`\s{2,}|[\n\r\t]`, " "), plainPart("NFC"), stripPart(false))
	}
	return append(steps, charsMap[0], stripPart(false), replacePart(" {2,}", " "))
}

// finalSigma is where Python's str.lower differs from the Lowercase normalizer.
const finalSigma = `Σ(?<=[\p{Lu}\p{Ll}][\p{M}'.:^]*Σ)(?![\p{M}'.:^]*[\p{Lu}\p{Ll}])`

// siglipSteps drop ASCII's punctuation. White space is Python's, which counts the separators U+001C to U+001F.
func siglipSteps(charsMap []object, c *tokenizerConfig) []object {
	var steps []object
	if valueOr(c.Lowercase, true) {
		steps = []object{replacePart(finalSigma, "ς"), plainPart("Lowercase")}
	}
	steps = append(steps, replacePart("[!-/:-@\\[-`{-~]", ""), replacePart("[\\s▁\x1c-\x1f]+", " "))
	for _, table := range charsMap {
		table["type"] = longestMatchKind
	}
	return slices.Concat(steps, charsMap, []object{replacePart(" {2,}", " "), stripPart(true)})
}
