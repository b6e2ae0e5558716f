package llama

import (
	"reflect"
	"slices"

	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// stopRoles are the special tokens that end generation. Each has a setting tokenizer.ggml.ROLE_token_id,
// and those of code models are looked for by their texts where that is absent.
var stopRoles = map[string][]string{
	"eos":     nil,
	"eot":     nil,
	"eom":     nil,
	"fim_pad": {"<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"},
	"fim_rep": {"<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"},
	"fim_sep": {"<|file_sep|>", "<|plamo:file_separator|>"},
}

// sentencePieceEOS is the id of the end of a text in a SentencePiece vocabulary that names none.
const sentencePieceEOS = 2

// stopTokens returns, in order, the tokens that llama.cpp counts as the end of generation.
// Converters often leave the end of a turn out of the metadata, so texts count too.
func stopTokens(metadata map[string]any, vocabSize int) []int32 {
	tokens, _ := metadata["tokenizer.ggml.tokens"].([]string)
	has := func(text string) bool { return slices.Contains(tokens, text) }
	var ids []int32
	for _, text := range pretrained.Endings(has) {
		ids = append(ids, int32(slices.Index(tokens, text)))
	}
	for role, texts := range stopRoles {
		id := -1.0
		if stored := reflect.ValueOf(metadata["tokenizer.ggml."+role+"_token_id"]); stored.CanUint() {
			id = float64(stored.Uint())
		} else if stored.CanInt() {
			id = float64(stored.Int())
		}
		switch found := slices.IndexFunc(texts, has); {
		case id >= 0 && id < float64(vocabSize):
			ids = append(ids, int32(id))
		case found >= 0:
			ids = append(ids, int32(slices.Index(tokens, texts[found])))
		case role == "eos" && metadata["tokenizer.ggml.model"] == "llama":
			ids = append(ids, sentencePieceEOS)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
