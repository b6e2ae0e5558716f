package tokenizer_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/tokenizer"
)

func tokensFromGGUF(t *testing.T, text string, tokens []string, settings map[string]any) string {
	t.Helper()
	metadata := map[string]any{"tokenizer.ggml.tokens": tokens, "tokenizer.ggml.add_bos_token": false}
	for key, value := range settings {
		if !strings.HasPrefix(key, "general.") {
			key = "tokenizer.ggml." + key
		}
		metadata[key] = value
	}
	tok, err := tokenizer.FromGGUF(metadata)
	if err != nil {
		t.Fatal(err)
	}
	encoding, err := tok.Encode(text, tokenizer.EncodeOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, id := range encoding.IDs {
		got = append(got, tokens[id])
	}
	return strings.Join(got, " ")
}

// A merge applies only within a word, and the words follow from each family's published pattern.
func TestGGUFFamiliesSplitWords(t *testing.T) {
	tokens := strings.Fields("a B 1 2 ' s Ì ± aB 12 a' Ì± aÌ±")
	merges := []string{"a B", "1 2", "a '", "Ì ±", "a Ì±"}
	const text = "aB12a's1a\u0331" // the bytes of the mark are written Ì±
	for pre, want := range map[string]string{
		"lfm2":   "aB 12 a ' s 1 a Ì±",
		"qwen2":  "aB 1 2 a ' s 1 a Ì±",
		"qwen35": "aB 1 2 a ' s 1 aÌ±",
		"tekken": "a B 1 2 a ' s 1 aÌ±",
		"gpt-4o": "a B 12 a' s 1 aÌ±",
	} {
		got := tokensFromGGUF(t, text, tokens, map[string]any{"model": "gpt2", "pre": pre, "merges": merges})
		if got != want {
			t.Errorf("%s: got %q, want %q", pre, got, want)
		}
	}
}

func TestGemma4FromGGUFMergesAcrossSpaces(t *testing.T) {
	tokens := []string{"a", "▁", "<0x21>", "▁a", "a▁a"}
	got := tokensFromGGUF(t, "a a a!", tokens, map[string]any{"model": "gemma4", "merges": []string{"▁ a", "a ▁a"}})
	if want := "a▁a ▁a <0x21>"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPhi3MarkersFromGGUFSwallowSpace(t *testing.T) {
	const normal, control = 1, 3
	tokens := []string{"a", "▁", "\n", "<|user|>"}
	for name, want := range map[string]string{"Phi3": "<|user|> ▁ a", "other": "<|user|> ▁ \n a"} {
		got := tokensFromGGUF(t, "<|user|>\na", tokens, map[string]any{
			"model": "llama", "general.name": name,
			"scores": slices.Repeat([]float32{0}, 4), "token_type": []int32{normal, normal, normal, control},
		})
		if got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
