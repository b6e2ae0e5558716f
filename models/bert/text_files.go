package bert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon-ml/tenon/models/internal/interrupt"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/tokenizer"
)

// tokenizerSettings is tokenizer_config.json, or the part of sentence_bert_config.json that overrides it.
type tokenizerSettings struct {
	MaxLength      float64  `json:"model_max_length"` // 1e30 stands for none
	TruncationSide string   `json:"truncation_side"`
	Inputs         []string `json:"model_input_names"`
}

// transformerSettings is sentence_bert_config.json.
type transformerSettings struct {
	MaxLength    float64           `json:"max_seq_length"`
	Lower        bool              `json:"do_lower_case"`
	Tokenizer    tokenizerSettings `json:"processor_kwargs"`
	OldTokenizer tokenizerSettings `json:"tokenizer_args"`
	Task         string            `json:"transformer_task"`
	Output       string            `json:"module_output_name"`
	Processing   map[string]any    `json:"processing_kwargs"`
}

func (m *Model) readTextReader(from pretrained.Folder) (*textReader, error) {
	c, prompt := m.config, m.settings.Prompts[m.settings.DefaultPrompt]
	var base tokenizerSettings
	if err := from.OptionalJSON("tokenizer_config.json", &base); err != nil {
		return nil, err
	}
	task, output := "feature-extraction", "token_embeddings"
	if m.hasTextHead() {
		task, output = "sequence-classification", "scores"
	}
	s := transformerSettings{Task: task, Output: output}
	if err := m.readTransformerSettings(from, &s); err != nil {
		return nil, err
	}
	switch side := cmp.Or(s.Tokenizer.TruncationSide, s.OldTokenizer.TruncationSide, base.TruncationSide, "right"); {
	case side != "right":
		return nil, pretrained.Unsupported("truncation_side", side)
	case s.Task != task:
		return nil, pretrained.Unsupported("transformer_task", s.Task)
	case s.Output != output:
		return nil, pretrained.Unsupported("module_output_name", s.Output)
	case len(s.Processing) > 0:
		return nil, pretrained.Unsupported("setting", "processing_kwargs")
	}
	most := float64(c.Positions - c.firstPosition)
	limit := min(cmp.Or(s.Tokenizer.MaxLength, s.OldTokenizer.MaxLength, s.MaxLength, base.MaxLength, most), most)
	if limit < 2 {
		return nil, fmt.Errorf("a limit of %v tokens (max_seq_length or model_max_length) leaves no room for text",
			limit)
	}
	tok, err := interrupt.Call(from.Context, func() (*tokenizer.Tokenizer, error) {
		return m.readTokenizer(from, s.Lower)
	})
	if err != nil {
		return nil, err
	}
	r := &textReader{tokenizer: tok, prompt: prompt, maxTokens: int(limit)}
	r.segments = c.Segments > 1 && (base.Inputs == nil || slices.Contains(base.Inputs, "token_type_ids"))
	_, r.wordPiece = tok.ID("##s") // the commonest piece that continues a word
	return r, r.setPrompt(prompt)
}

func (m *Model) readTransformerSettings(from pretrained.Folder, into any) error {
	if m.skipsModules {
		return nil
	}
	return from.OptionalJSON("sentence_bert_config.json", into)
}

func (m *Model) readTokenizer(from pretrained.Folder, lower bool) (*tokenizer.Tokenizer, error) {
	var overrides struct {
		Settings    map[string]any `json:"processor_kwargs"`
		OldSettings map[string]any `json:"tokenizer_args"`
	}
	if err := m.readTransformerSettings(from, &overrides); err != nil {
		return nil, err
	}
	settings := map[string]any{}
	maps.Copy(settings, overrides.OldSettings)
	maps.Copy(settings, overrides.Settings)
	return from.Tokenizer(tokenizer.LoadOptions{Settings: settings, Lowercase: lower})
}
