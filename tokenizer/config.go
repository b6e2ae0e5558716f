package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// tokenizerConfig is what tokenizer_config.json says about ids.
type tokenizerConfig struct {
	Class        string `json:"tokenizer_class"`
	Lowercase    bool   `json:"do_lower_case"`
	StripAccents *bool  `json:"strip_accents"`
	Chinese      bool   `json:"tokenize_chinese_chars"`
	Legacy       bool   `json:"legacy"`
	PrefixSpace  *bool  `json:"add_prefix_space"`
	SplitSpecial bool   `json:"split_special_tokens"`

	Added map[int]addedToken `json:"added_tokens_decoder"`
}

// modelConfig is what config.json says about the tokenizer.
type modelConfig struct {
	Type  string `json:"model_type"`
	Class string `json:"tokenizer_class"`
}

// configure applies the tokenizer_config.json beside path, with some of its settings replaced.
func (spec *fileSpec) configure(path string, overrides map[string]any) error {
	settings := map[string]json.RawMessage{}
	var model modelConfig
	folder, name := filepath.Split(path)
	configPath := filepath.Join(folder, "tokenizer_config.json")
	if name == "tokenizer.json" {
		if err := readIfPresent(configPath, &settings); err != nil {
			return err
		}
	}
	if len(settings)+len(overrides) == 0 || spec.Model == nil {
		return nil
	}
	if err := readIfPresent(filepath.Join(folder, "config.json"), &model); err != nil {
		return err
	}
	config := tokenizerConfig{Lowercase: true, Chinese: true}
	merged := map[string]json.RawMessage{}
	err := cmp.Or(overlay(&merged, settings), overlay(&merged, overrides), overlay(&config, merged))
	if err != nil {
		return fmt.Errorf("%s: %w", configPath, err)
	}
	spec.splitSpecial = config.SplitSpecial
	spec.addTokens(config.Added, merged)
	if err := spec.applyClass(tokenizerClass(config.Class, model), config); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func readIfPresent(path string, into any) error {
	if err := textfile.ReadJSON(path, into); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// overlay sets the fields or entries of into that settings has.
func overlay[T any](into any, settings map[string]T) error {
	if len(settings) == 0 {
		return nil
	}
	data, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	return textfile.UnmarshalJSON(data, into)
}

// classOfModel is AutoTokenizer's choice for a model whose files name no class.
var classOfModel = map[string]string{
	"bert": "Bert", "distilbert": "Bert", "electra": "Bert", "mobilebert": "Bert", "mpnet": "MPNet",
	"gpt2": "GPT2", "roberta": "Roberta", "bart": "Roberta", "xlm-roberta": "XLMRoberta",
	"qwen2": "Qwen2", "qwen3": "Qwen2",
}

// tokenizerClass returns a name such as "Bert", or "" if tokenizer.json is to be taken as it is.
func tokenizerClass(declared string, model modelConfig) string {
	switch model.Type { // for these AutoTokenizer distrusts the declared class
	case "mistral", "mixtral", "ministral", "phi3", "modernbert":
		return ""
	case "qwen2":
		return "Qwen2"
	}
	declared = strings.TrimSuffix(cmp.Or(declared, model.Class), "Fast")
	return cmp.Or(strings.TrimSuffix(declared, "Tokenizer"), classOfModel[model.Type])
}

// applyClass rewrites the parts that a class of transformers builds from its settings.
func (spec *fileSpec) applyClass(class string, c tokenizerConfig) (err error) {
	prefixSpace := class == "Llama" || class == "XLMRoberta"
	if c.PrefixSpace != nil {
		prefixSpace = *c.PrefixSpace
	}
	scheme := "never"
	if prefixSpace {
		scheme = "always"
	}
	switch class {
	case "Bert", "DistilBert", "Electra", "MobileBert", "ConvBert", "SqueezeBert", "MPNet":
		if spec.Model.kind() == "WordPiece" {
			spec.Normalizer, err = json.Marshal(map[string]any{
				"type": "BertNormalizer", "lowercase": c.Lowercase,
				"strip_accents": c.StripAccents, "handle_chinese_chars": c.Chinese,
			})
		}
	case "GPT2", "Roberta", "Bart", "Qwen2":
		settings := map[string]any{"add_prefix_space": prefixSpace}
		err = setInParts(&spec.PreTokenizer, "pre_tokenizer", "pretokenizers", "ByteLevel", settings)
	case "XLMRoberta":
		settings := map[string]any{"add_prefix_space": prefixSpace, "prepend_scheme": scheme}
		err = cmp.Or(
			setInParts(&spec.PreTokenizer, "pre_tokenizer", "pretokenizers", "Metaspace", settings),
			setInParts(&spec.Decoder, "decoder", "decoders", "Metaspace", settings))
	case "Llama":
		if prefixSpace && !c.Legacy {
			scheme = "first"
		}
		err = spec.useLlamaParts(scheme)
	}
	return err
}

// setInParts changes the settings of a stage's parts of one kind.
func setInParts(raw *json.RawMessage, stage, key, kind string, settings map[string]any) error {
	parts, err := readParts(stage, key, *raw)
	if err != nil || len(parts) == 0 {
		return err
	}
	changed := make([]map[string]any, len(parts))
	for i, p := range parts {
		if err := p.settings(&changed[i]); err != nil {
			return err
		}
		if p.kind == kind {
			maps.Copy(changed[i], settings)
		}
	}
	*raw, err = json.Marshal(map[string]any{"type": "Sequence", key: changed})
	return err
}

// useLlamaParts marks spaces as LlamaTokenizer does, unless the file is byte-level and so only borrows its name.
func (spec *fileSpec) useLlamaParts(scheme string) error {
	parts, err := readParts("pre_tokenizer", "pretokenizers", spec.PreTokenizer)
	byteLevel := slices.ContainsFunc(parts, func(p part) bool { return p.kind == "ByteLevel" })
	if err != nil || byteLevel || spec.Model.kind() != "BPE" {
		return err
	}
	const metaspace = `{"type":"Metaspace","replacement":"▁","prepend_scheme":%q,"split":false}`
	decoders := `{"type":"Replace","pattern":{"String":"▁"},"content":" "},{"type":"ByteFallback"},{"type":"Fuse"}`
	if scheme != "never" {
		decoders += `,{"type":"Strip","content":" ","start":1,"stop":0}`
	}
	spec.Normalizer = nil
	spec.PreTokenizer = fmt.Appendf(nil, metaspace, scheme)
	spec.Decoder = fmt.Appendf(nil, `{"type":"Sequence","decoders":[%s]}`, decoders)
	return nil
}

// namedTokens are in the order in which transformers adds those that tokenizer.json lacks.
var namedTokens = []string{"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}

// addTokens lists the config's added tokens after the file's, so that their flags win, and then its special tokens.
func (spec *fileSpec) addTokens(added map[int]addedToken, settings map[string]json.RawMessage) {
	for _, id := range slices.Sorted(maps.Keys(added)) {
		spec.AddedTokens = append(spec.AddedTokens, added[id])
	}
	var special []json.RawMessage
	for _, name := range namedTokens {
		special = append(special, settings[name])
	}
	for _, name := range []string{"extra_special_tokens", "additional_special_tokens"} {
		var list []json.RawMessage
		var named map[string]json.RawMessage
		if json.Unmarshal(settings[name], &list) == nil {
			special = append(special, list...)
		} else if json.Unmarshal(settings[name], &named) == nil {
			for _, key := range slices.Sorted(maps.Keys(named)) {
				special = append(special, named[key])
			}
		}
	}
	listed := map[string]bool{}
	for _, token := range spec.AddedTokens {
		listed[token.Content] = true
	}
	for _, raw := range special {
		if token, ok := readToken(raw); ok && !listed[token.Content] {
			token.Special = true
			spec.AddedTokens = append(spec.AddedTokens, token)
		}
	}
}

// readToken reads a setting that is a string or an added token.
func readToken(raw json.RawMessage) (token addedToken, ok bool) {
	ok = !isAbsent(raw) && (json.Unmarshal(raw, &token.Content) == nil || json.Unmarshal(raw, &token) == nil)
	return token, ok
}
