package pretrained

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/tokenizer"
)

// endings are the tokens that llama.cpp takes, by their text alone, to end a turn or a document.
var endings = []string{
	"<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "[EOS]", "<｜end▁of▁sentence｜>",
	"<|im_end|>", "<|ifm|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|eot|>", "<EOT>", "_<EOT>", "[EOT]",
	"<|end|>", "<end_of_turn>", "<end_of_utterance>", "<turn|>", "[e~[",
	"<|return|>", "<|call|>", "<|calls|>", "<|flush|>", "<|tool_response>",
}

// Endings returns the texts of the tokens that end a turn or a document, among those that a model has.
func Endings(has func(token string) bool) []string {
	// Where a turn has several messages, <|end|> only separates them.
	calls := has("<|call|>") || has("<|calls|>")
	separates := calls && (has("<|return|>") || has("<|flush|>"))
	// In these vocabularies </s> is HTML's.
	markup := has("<|tool_response>") || has("<|plamo:eos|>") || has(`<rfl:parameter name="`)
	return slices.DeleteFunc(slices.Clone(endings), func(token string) bool {
		return !has(token) || token == "<|end|>" && separates || token == "</s>" && markup
	})
}

// stopTokens returns the ids at which transformers stops, and then those that only the tokenizer's files name:
// many chat models keep the eos_token_id of the base model that they were tuned from.
// Paths has the place of each file that the folder holds. The tokenizer may be nil.
func stopTokens(paths map[string]string, tok *tokenizer.Tokenizer) ([]int32, error) {
	ids, err := configuredStops(paths["generation_config.json"], paths["config.json"])
	if err != nil || tok == nil {
		return ids, err
	}
	eos, turnEnds, err := namedStops(paths["tokenizer_config.json"], paths["chat_template.jinja"])
	if err != nil || eos == "" && len(turnEnds) == 0 {
		return ids, err
	}
	for _, text := range append([]string{eos}, turnEnds...) {
		if id, known := tok.ID(text); known && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// configuredStops returns the eos_token_id of the first file that has one.
func configuredStops(paths ...string) ([]int32, error) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		var c struct {
			Stop TokenList `json:"eos_token_id"`
			Text struct {
				Stop TokenList `json:"eos_token_id"`
			} `json:"text_config"` // of a multimodal model
		}
		if err := textfile.ReadJSON(path, &c); err != nil || c.Stop != nil {
			return c.Stop, err
		}
		if c.Text.Stop != nil {
			return c.Text.Stop, nil
		}
	}
	return nil, nil
}

// namedStops returns the tokenizer's eos_token, and the endings that its chat template writes.
func namedStops(configPath, templatePath string) (eos string, turnEnds []string, err error) {
	var c struct {
		EOS      any `json:"eos_token"`     // a text, or an object with it as content
		Template any `json:"chat_template"` // a text, or a list of named ones
	}
	if configPath != "" {
		if err := textfile.ReadJSON(configPath, &c); err != nil {
			return "", nil, err
		}
	}
	if object, ok := c.EOS.(map[string]any); ok {
		c.EOS = object["content"]
	}
	eos, _ = c.EOS.(string)
	template := fmt.Sprint(c.Template)
	if templatePath != "" {
		template, err = textfile.ReadText(templatePath)
		if err != nil {
			return "", nil, err
		}
	}
	return eos, Endings(func(token string) bool { return strings.Contains(template, token) }), nil
}

// TokenList is one id, or several.
type TokenList []int32

func (l *TokenList) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*[]int32)(l)) == nil {
		return nil
	}
	*l = TokenList{0}
	return json.Unmarshal(data, &(*l)[0]) // whose error gets the field's name
}
