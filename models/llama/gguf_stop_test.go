package llama

import (
	"slices"
	"strings"
	"testing"
)

// The wanted ids follow the rules by which llama.cpp's llama-vocab.cpp fills special_eog_ids.
func TestStopTokensOfAVocabulary(t *testing.T) {
	type settings = map[string]any
	for _, test := range []struct {
		tokens   string
		settings settings
		want     []int32
	}{
		{"a <|end_of_text|> <|start_header_id|> <|eot_id|> <|eom_id|>", settings{"eos_token_id": 1}, []int32{1, 3, 4}},
		{"<|endoftext|> <|im_start|> <|im_end|>", settings{"eos_token_id": 2, "eot_token_id": 2}, []int32{0, 2}},
		{"a b c d", settings{"eos_token_id": 3, "eot_token_id": 1, "eom_token_id": 0}, []int32{0, 1, 3}},
		{"<|fim_prefix|> <|fim_pad|> <|repo_name|> <|file_sep|>", nil, []int32{1, 2, 3}},
		{"a <PAD> b", settings{"fim_pad_token_id": 2}, []int32{2}},
		{"<|end|> <|call|>", nil, []int32{0, 1}},
		{"<|end|> <|call|> <|return|>", nil, []int32{1, 2}},
		{"<|end|> <|calls|> <|flush|>", nil, []int32{1, 2}},
		{"</s> <end_of_turn>", nil, []int32{0, 1}},
		{"</s> <|tool_response>", nil, []int32{1}},
		{"a b c d", settings{"model": "llama"}, []int32{2}},
		{"a b c d", settings{"model": "llama", "eos_token_id": uint32(1<<32 - 1)}, []int32{2}},
	} {
		tokens := strings.Fields(test.tokens)
		metadata := settings{"tokenizer.ggml.tokens": tokens}
		for key, value := range test.settings {
			metadata["tokenizer.ggml."+key] = value
		}
		if got := stopTokens(metadata, len(tokens)); !slices.Equal(got, test.want) {
			t.Errorf("%s with %v: got %v, want %v", test.tokens, test.settings, got, test.want)
		}
	}
}
