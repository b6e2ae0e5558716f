package tokenizer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// tokenizerConfig is what tokenizer_config.json and the older files beside it say about tokens.
type tokenizerConfig struct {
	Class            string `json:"tokenizer_class"`
	Lowercase        *bool  `json:"do_lower_case"`
	StripAccents     *bool  `json:"strip_accents"`
	Chinese          bool   `json:"tokenize_chinese_chars"`
	Legacy           *bool  `json:"legacy"`
	PrefixSpace      *bool  `json:"add_prefix_space"`
	TrimOffsets      bool   `json:"trim_offsets"`
	SplitSpecial     bool   `json:"split_special_tokens"`
	SplitPunctuation bool   `json:"split_by_punct"`
	AddBOS           bool   `json:"add_bos_token"`
	AddEOS           bool   `json:"add_eos_token"`
	ExtraIDs         uint16 `json:"extra_ids"`
	Language         string `json:"language"`
	Task             string `json:"task"`
	Timestamps       bool   `json:"predict_timestamps"`

	Added map[int]addedToken `json:"added_tokens_decoder"`

	settings map[string]json.RawMessage
	oldAdded map[string]int // added_tokens.json
	model    modelConfig
	class    string // such as "Bert", or "" if the files are to be taken as they are
}

// modelConfig is what config.json says about the tokenizer.
type modelConfig struct {
	Type      string `json:"model_type"`
	Class     string `json:"tokenizer_class"`
	VocabSize int    `json:"vocab_size"`
}

// readConfig reads the settings, with some of them replaced.
func (files modelFiles) readConfig(overrides map[string]any) (*tokenizerConfig, error) {
	c := &tokenizerConfig{Chinese: true, TrimOffsets: true, ExtraIDs: 100, settings: map[string]json.RawMessage{}}
	var saved, special map[string]json.RawMessage
	err := cmp.Or(files.optionalJSON("tokenizer_config.json", &saved), files.optionalJSON("config.json", &c.model))
	if err == nil && saved["added_tokens_decoder"] == nil {
		err = cmp.Or(
			files.optionalJSON("special_tokens_map.json", &special),
			files.optionalJSON("added_tokens.json", &c.oldAdded))
	}
	if err != nil {
		return nil, err
	}
	maps.Copy(c.settings, saved)
	maps.Copy(c.settings, special)
	if err := cmp.Or(overlay(&c.settings, overrides), overlay(c, c.settings)); err != nil {
		return nil, fmt.Errorf("tokenizer_config.json: %w", err)
	}
	c.class = tokenizerClass(c.Class, c.model)
	return c, nil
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

func valueOr(setting *bool, absent bool) bool {
	if setting == nil {
		return absent
	}
	return *setting
}

// setDefaults gives the special tokens that have no setting their class's values.
func (c *tokenizerConfig) setDefaults(tokens map[string]any) {
	for role, token := range tokens {
		if c.settings[role+"_token"] == nil {
			c.settings[role+"_token"] = asJSON(token)
		}
	}
}

// token returns the special token with a role such as "cls", or "".
func (c *tokenizerConfig) token(role string) string {
	token, _ := readToken(c.settings[role+"_token"])
	return token.Content
}

// namedTokens are in the order in which transformers adds those that the vocabulary lacks.
var namedTokens = []string{"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}

func (c *tokenizerConfig) specialTokens() []addedToken {
	var special []json.RawMessage
	for _, name := range namedTokens {
		special = append(special, c.settings[name])
	}
	for _, name := range []string{"extra_special_tokens", "additional_special_tokens"} {
		var list []json.RawMessage
		var named map[string]json.RawMessage
		if json.Unmarshal(c.settings[name], &list) == nil {
			special = append(special, list...)
		} else if json.Unmarshal(c.settings[name], &named) == nil {
			for _, key := range slices.Sorted(maps.Keys(named)) {
				special = append(special, named[key])
			}
		}
	}
	var tokens []addedToken
	for _, raw := range special {
		if token, ok := readToken(raw); ok {
			token.Special = true
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// addTokens lists the config's added tokens after the file's, so that their flags win, and then any others.
func (spec *fileSpec) addTokens(c *tokenizerConfig) {
	spec.splitSpecial = c.SplitSpecial
	for _, id := range slices.Sorted(maps.Keys(c.Added)) {
		spec.AddedTokens = append(spec.AddedTokens, c.Added[id])
	}
	listed := map[string]bool{}
	for _, token := range spec.AddedTokens {
		listed[token.Content] = true
	}
	special := c.specialTokens()
	isSpecial := map[string]bool{}
	for _, token := range special {
		isSpecial[token.Content] = true
	}
	var old []addedToken
	byID := func(a, b string) int { return cmp.Or(cmp.Compare(c.oldAdded[a], c.oldAdded[b]), strings.Compare(a, b)) }
	for _, content := range slices.SortedFunc(maps.Keys(c.oldAdded), byID) {
		old = append(old, addedToken{Content: content, Special: isSpecial[content], Normalized: !isSpecial[content]})
	}
	for _, token := range slices.Concat(old, special, spec.impliedTokens) {
		if !listed[token.Content] {
			listed[token.Content] = true
			spec.AddedTokens = append(spec.AddedTokens, token)
		}
	}
}

// readToken reads a setting that is a string or an added token.
func readToken(raw json.RawMessage) (token addedToken, ok bool) {
	ok = !isAbsent(raw) && (json.Unmarshal(raw, &token.Content) == nil || json.Unmarshal(raw, &token) == nil)
	return token, ok
}
