package bert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/tokenizer"
)

// textReader turns a text into the ids that sentence-transformers would give the encoder.
type textReader struct {
	tokenizer *tokenizer.Tokenizer
	prompt    string
	maxTokens int
}

func (r *textReader) ids(text string) ([]int32, error) {
	encoding, err := r.tokenizer.Encode(r.prompt+text, tokenizer.EncodeOptions{MaxLength: r.maxTokens})
	return encoding.IDs, err
}

// tokenizerSettings is tokenizer_config.json, or the part of sentence_bert_config.json that overrides it.
type tokenizerSettings struct {
	MaxLength      float64 `json:"model_max_length"` // 1e30 stands for none
	TruncationSide string  `json:"truncation_side"`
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

func readTextReader(from source, c *config, prompt string) (*textReader, error) {
	var base tokenizerSettings
	if err := from.optionalJSON("tokenizer_config.json", &base); err != nil {
		return nil, err
	}
	s := transformerSettings{Task: "feature-extraction", Output: "token_embeddings"}
	if err := from.optionalJSON("sentence_bert_config.json", &s); err != nil {
		return nil, err
	}
	switch side := cmp.Or(s.Tokenizer.TruncationSide, s.OldTokenizer.TruncationSide, base.TruncationSide, "right"); {
	case side != "right":
		return nil, pretrained.Unsupported("truncation_side", side)
	case s.Task != "feature-extraction":
		return nil, pretrained.Unsupported("transformer_task", s.Task)
	case s.Output != "token_embeddings":
		return nil, pretrained.Unsupported("module_output_name", s.Output)
	case len(s.Processing) > 0:
		return nil, pretrained.Unsupported("setting", "processing_kwargs")
	}
	most := float64(c.Positions)
	limit := min(cmp.Or(s.Tokenizer.MaxLength, s.OldTokenizer.MaxLength, s.MaxLength, base.MaxLength, most), most)
	if limit < 2 {
		return nil, fmt.Errorf("a limit of %v tokens (max_seq_length or model_max_length) leaves no room for text", limit)
	}
	tok, err := readTokenizer(from, s.Lower)
	if err != nil {
		return nil, err
	}
	r := &textReader{tok, prompt, int(limit)}
	if ids, err := r.ids(""); err != nil || len(ids) == 0 {
		return nil, cmp.Or(err, errors.New("tokenizer.json puts no [CLS] or [SEP] around a text"))
	}
	return r, nil
}

func readTokenizer(from source, lower bool) (*tokenizer.Tokenizer, error) {
	path, err := from.locate(from.ctx, "tokenizer.json")
	if err != nil {
		return nil, err
	}
	tok, err := tokenizer.Load(path)
	if err != nil || !lower {
		return tok, err
	}
	// Lowering the text itself would spoil the special tokens in it.
	var parts map[string]json.RawMessage
	if err := from.json("tokenizer.json", &parts); err != nil {
		return nil, err
	}
	steps := `{"type":"Lowercase"}`
	if own := string(parts["normalizer"]); own != "" && own != "null" {
		steps += "," + own
	}
	parts["normalizer"] = []byte(`{"type":"Sequence","normalizers":[` + steps + `]}`)
	data, err := json.Marshal(parts)
	if err != nil {
		return nil, err
	}
	return tokenizer.Parse(data)
}
