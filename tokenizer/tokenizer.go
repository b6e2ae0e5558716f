// Package tokenizer turns text into the token ids that a pretrained model
// expects, as described by the model's Hugging Face tokenizer.json. The ids are
// those of the Python tokenizers library, version 0.23, whose Unicode tables
// it follows whatever the version of Go.
//
// # Supported parts
//
//	model           WordPiece, BPE (with byte_fallback, fuse_unk and ignore_merges), Unigram
//	normalizer      BertNormalizer, NFC, NFD, NFKC, NFKD, Lowercase, StripAccents,
//	                Precompiled, Prepend, Replace, Strip, Sequence
//	pre_tokenizer   BertPreTokenizer, Whitespace, WhitespaceSplit, ByteLevel, Metaspace,
//	                Split, Digits, Sequence
//	post_processor  TemplateProcessing, BertProcessing, RobertaProcessing, ByteLevel, Sequence
//	decoder         WordPiece, ByteLevel, Metaspace, ByteFallback, Fuse, Replace, Strip, Sequence
//	added_tokens    with special, normalized, single_word, lstrip and rstrip
//
// A file with any other part is refused with an error that names the part and
// matches [errors.ErrUnsupported].
//
// # Settings
//
// These settings of tokenizer_config.json override tokenizer.json, as in transformers 5. The class is its
// tokenizer_class, or else follows from the model_type in config.json. A setting that is left out has the
// class's default, whatever tokenizer.json says.
//
//	BERT, MPNet and their kin   do_lower_case, strip_accents, tokenize_chinese_chars
//	Llama                       legacy, add_prefix_space
//	GPT-2, RoBERTa, Qwen 2,     add_prefix_space
//	XLM-R
//	any class                   added_tokens_decoder, bos_token and the like, extra_special_tokens,
//	                            additional_special_tokens, split_special_tokens
//
// As in transformers, add_bos_token and add_eos_token have no effect beside a tokenizer.json. The parts that
// no setting governs stay as the file has them, even where a class of transformers would put its own in their place.
//
// # Patterns
//
// The patterns of GPT-2, Llama 3 and Qwen are built in. Any other regular
// expression runs on package regexp, more slowly. It is refused if it has anchors, \w, a class
// other than \s, \S, \d and \p with L, Lu, Ll, Lt, Lm, Lo, M, N, Nd, P, S or Z, or look-around
// other than the usual ending \s+(?!\S)|\s+. Precompiled finds graphemes by the rules of Unicode 15.
//
// # Truncation and padding
//
// The truncation and padding settings stored in the file are ignored. They
// record how the tokenizer was last called before it was saved, and
// transformers too overrides them on each call. Text is cut only to
// [EncodeOptions.MaxLength], and is never padded.
package tokenizer

import (
	"encoding/json"
	"fmt"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// A Tokenizer converts between text and token ids. Make one with [Load],
// [Parse] or [FromGGUF]. It is safe for use by many goroutines at once.
type Tokenizer struct {
	added        *addedTokens
	normalizer   normalizer
	preTokenizer preTokenizer
	model        model
	processor    postProcessor
	decoder      decoder
	chunker      chunker
	startMark    string      // put before the text, but not after an added token, unless a space is there
	admits       tokenFilter // the added tokens that Encode looks for
}

// Load reads the tokenizer.json at path. The file is UTF-8, or UTF-16 with a byte order mark.
// If it has that name, the settings of a tokenizer_config.json beside it apply too.
func Load(path string) (*Tokenizer, error) { return LoadWith(path, LoadOptions{}) }

// LoadOptions adjust [LoadWith].
type LoadOptions struct {
	// Settings replace those of tokenizer_config.json, as the keyword arguments of from_pretrained do.
	Settings map[string]any

	// Lowercase puts text in lower case before it is normalised, as do_lower_case in sentence-transformers does.
	Lowercase bool
}

// LoadWith is like [Load], with options.
func LoadWith(path string, opts LoadOptions) (*Tokenizer, error) {
	spec := fileSpec{lowercase: opts.Lowercase}
	if err := textfile.ReadJSON(path, &spec); err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	if err := spec.configure(path, opts.Settings); err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	t, err := spec.build()
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %s: %w", path, err)
	}
	return t, nil
}

// Parse is like [Load] for the contents of a tokenizer.json alone. It does not keep data.
func Parse(data []byte) (*Tokenizer, error) {
	var spec fileSpec
	if err := textfile.UnmarshalJSON(data, &spec); err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	t, err := spec.build()
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	return t, nil
}

// ID returns the id of a token, such as "[SEP]" or "##ing", and whether there is one.
func (t *Tokenizer) ID(token string) (int32, bool) {
	if id, ok := t.added.ids[token]; ok {
		return id, true
	}
	return t.model.vocabulary().id(token)
}

// Token returns the token with the given id, and whether there is one.
func (t *Tokenizer) Token(id int32) (string, bool) {
	if token, ok := t.added.byID[id]; ok {
		return token.pattern, true
	}
	return t.model.vocabulary().token(id)
}

// VocabSize returns the number of distinct tokens, added ones included.
func (t *Tokenizer) VocabSize() int {
	return t.model.vocabulary().size() + t.added.beyondModel
}

// fileSpec is the top level of tokenizer.json.
type fileSpec struct {
	AddedTokens   []addedToken    `json:"added_tokens"`
	Normalizer    json.RawMessage `json:"normalizer"`
	PreTokenizer  json.RawMessage `json:"pre_tokenizer"`
	Model         *modelSpec      `json:"model"`
	PostProcessor json.RawMessage `json:"post_processor"`
	Decoder       json.RawMessage `json:"decoder"`

	Version string `json:"version"`

	lowercase, splitSpecial bool
}

func (spec *fileSpec) build() (_ *Tokenizer, err error) {
	defer catchPatternFailure(&err)
	if spec.Version != "" && spec.Version != "1.0" {
		return nil, unsupportedError{"version", spec.Version}
	}
	var t Tokenizer
	t.model, err = newModel(spec.Model)
	if err != nil {
		return nil, err
	}
	if spec.lowercase {
		t.normalizer.add(eachCharacter(lowercase))
	}
	if spec.splitSpecial {
		t.admits = func(token *addedToken, _ int) bool { return !token.Special }
	}
	if err := t.normalizer.read(spec.Normalizer); err != nil {
		return nil, err
	}
	if err := t.readPreTokenizer(spec.PreTokenizer); err != nil {
		return nil, err
	}
	t.processor, err = newPostProcessor(spec.PostProcessor)
	if err != nil {
		return nil, err
	}
	if err := t.decoder.read(spec.Decoder); err != nil {
		return nil, err
	}
	t.added = newAddedTokens(spec.AddedTokens, t.model.vocabulary(), t.normalizer)
	t.chunker = newChunker(t.added, t.normalizer, t.preTokenizer)
	return &t, nil
}
