// Package tokenizer turns text into the token ids that a pretrained model expects, and says where in the text each
// came from. It reads Hugging Face's tokenizer.json, the older files that [LoadFolder] lists, and GGUF. The ids and
// offsets are those of the Python tokenizers library, version 0.23, whose Unicode tables it follows whatever
// the version of Go.
//
//	tok, err := tokenizer.LoadFolder("model", tokenizer.LoadOptions{})
//	encoding, err := tok.Encode("A fox.", tokenizer.EncodeOptions{})
//	text, err := tok.Decode(encoding.IDs, tokenizer.DecodeOptions{SkipSpecial: true})
//
// For a conversation, use [LoadChatTemplate] and [Tokenizer.EncodeChat].
//
// # Supported parts
//
//	model           WordPiece, WordLevel, Unigram, BPE (with byte_fallback, fuse_unk,
//	                ignore_merges and end_of_word_suffix)
//	normalizer      BertNormalizer, NFC, NFD, NFKC, NFKD, Lowercase, StripAccents, Nmt,
//	                ByteLevel, Precompiled, Prepend, Replace, Strip, Sequence
//	pre_tokenizer   BertPreTokenizer, Whitespace, WhitespaceSplit, ByteLevel, Metaspace, Split, Digits,
//	                Punctuation, CharDelimiterSplit, FixedLength, UnicodeScripts, Sequence
//	post_processor  TemplateProcessing, BertProcessing, RobertaProcessing, ByteLevel, Sequence
//	decoder         WordPiece, ByteLevel, Metaspace, ByteFallback, BPEDecoder, Fuse, Replace, Strip, Sequence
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
//	GPT-2, Qwen 2, Whisper,     add_prefix_space
//	XLM-R, CamemBERT
//	RoBERTa, BART               add_prefix_space, trim_offsets
//	DeBERTa-v2 and v3           do_lower_case, split_by_punct, add_prefix_space
//	SigLIP                      do_lower_case
//	any class                   added_tokens_decoder, bos_token and the like, extra_special_tokens,
//	                            additional_special_tokens, split_special_tokens
//
// Without an added_tokens_decoder, special_tokens_map.json and added_tokens.json are read too. As in transformers,
// add_bos_token and add_eos_token have no effect beside a tokenizer.json. The classes of T5, XLM-R, CamemBERT,
// DeBERTa, CLIP and SigLIP put their own normalizer and pre-tokenizer in place of the file's. Any other part that no
// setting governs stays as the file has it, even where a class of transformers would replace it.
//
// # Patterns
//
// The patterns of GPT-2, Llama 3 and Qwen are built in. Most other regular expressions run on package regexp.
// Those with look-around, anchors, possessive quantifiers or nested classes run on dlclark/regexp2, which
// backtracks: encoding fails if it takes 2 seconds to find a match, or that and 20 µs a byte to find them all.
// A pattern has at most 4,096 bytes and no POSIX class, and a decoder's may not backtrack.
// Precompiled finds graphemes by the rules of Unicode 15.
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
	"io/fs"
	"path/filepath"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// A Tokenizer converts between text and token ids. Make one with [LoadFolder], [LoadModel], [Load],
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
func Load(path string) (*Tokenizer, error) {
	files := inFolder(filepath.Dir(path))
	if filepath.Base(path) != "tokenizer.json" {
		files = func(string) (string, error) { return "", fs.ErrNotExist }
	}
	t, err := files.loadJSON(path, LoadOptions{})
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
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

	// The rest come from the settings and the class.
	lowercase, splitSpecial bool
	decodesSuffix           bool         // the model's end_of_word_suffix becomes a space
	impliedTokens           []addedToken // added unless they are listed
	frame                   *frame       // replaces the post-processor's templates
	trims                   []trim       // unless nil, replace the post-processor's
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
	if u, ok := t.model.(*unigram); ok && spec.Model.inFloat32 {
		u.roundAsSiglip()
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
	if spec.decodesSuffix {
		t.decoder.steps = append(t.decoder.steps, (&suffixDecoder{spec.Model.Suffix, spellBytes(" ")}).start)
	}
	if err := t.decoder.read(spec.Decoder); err != nil {
		return nil, err
	}
	t.added = newAddedTokens(spec.AddedTokens, t.model.vocabulary(), t.normalizer)
	t.chunker = newChunker(t.added, t.normalizer, t.preTokenizer)
	t.processor, err = spec.postProcessor(&t)
	if err != nil {
		return nil, err
	}
	return &t, nil
}

func (spec *fileSpec) postProcessor(t *Tokenizer) (postProcessor, error) {
	p, err := newPostProcessor(spec.PostProcessor)
	if spec.trims != nil {
		p.trims = spec.trims
	}
	if err != nil || spec.frame == nil {
		return p, err
	}
	p.single, err = spec.frame.template(spec.frame.single, t)
	if err == nil {
		p.pair, err = spec.frame.template(spec.frame.pair, t)
	}
	return p, err
}
