package llama_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
)

const tolerance = 5e-5

func load(t *testing.T, name string, opts lm.Options) *lm.Model {
	t.Helper()
	model, err := llama.Load(t.Context(), name, opts)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func ggufFile(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "model.gguf")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLogitsMatchTransformers(t *testing.T) {
	for name, c := range modeltest.Read(t, "testdata") {
		t.Run(name, func(t *testing.T) {
			if c.Appended != nil {
				c.Check(t, load(t, ggufFile(t, c.GGUF(t)), lm.Options{}), c.Logits, tolerance)
			} else {
				c.Check(t, load(t, c.Folder(t, tenon.F32, "{}"), lm.Options{}), c.Logits, tolerance)
			}
		})
	}
}

func TestNarrowWeightsOnEachBackend(t *testing.T) {
	c := modeltest.Read(t, "testdata")["smollm2"]
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, dt := range []tenon.DType{tenon.BF16, tenon.F16} {
			exact := []tenon.Option{tenon.Precision(tenon.F32)}
			c.Check(t, load(t, c.Folder(t, dt, "{}"), lm.Options{Compile: exact}), c.Logits, tolerance)
		}
		folder := c.Folder(t, tenon.BF16, "{}")
		c.Check(t, load(t, folder, lm.Options{Quantize: tenon.Q8_0}), c.Quantized, 0.03)
		exact := lm.Options{Quantize: tenon.Q8_0, Compile: []tenon.Option{tenon.Precision(tenon.F32)}}
		c.Check(t, load(t, folder, exact), c.Quantized, tolerance)
	})
}

func TestStopTokens(t *testing.T) {
	cases := modeltest.Read(t, "testdata")
	overridden := cases["llama2"].Folder(t, tenon.F32, `{"eos_token_id":1}`)
	if err := os.WriteFile(filepath.Join(overridden, "generation_config.json"), []byte(`{"eos_token_id":[3,4]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string][]int32{
		cases["llama2"].Folder(t, tenon.F32, `{"eos_token_id":7}`): {7},
		overridden:                               {3, 4},
		ggufFile(t, cases["qwen3.gguf"].GGUF(t)): {2, 5},
	} {
		if got := load(t, path, lm.Options{}).StopTokens(); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestStopTokensThatOnlyTheTokenizerNames(t *testing.T) {
	const vocabulary = `{"a": 0, "<|endoftext|>": 1, "<|im_start|>": 2, "<|im_end|>": 3, "<done>": 4,
		"b": 5, "c": 6, "</s>": 7}`
	layouts := []map[string]string{
		{"tokenizer.json": `{"model": {"type": "BPE", "merges": [], "vocab": ` + vocabulary + `}}`},
		{"vocab.json": vocabulary, "merges.txt": "#version: 0.2\n", "tokenizer_config.json": `{"tokenizer_class": "GPT2Tokenizer"}`},
	}
	c := modeltest.Read(t, "testdata")["llama2"]
	for _, test := range []struct {
		file, text string
		want       []int32
	}{
		{"tokenizer_config.json", `{"eos_token": "</s>"}`, []int32{7}},
		{"tokenizer_config.json", `{"eos_token": null, "chat_template": null}`, []int32{7}},
		{"tokenizer_config.json", `{"eos_token": "<done>"}`, []int32{7, 4}},
		{"tokenizer_config.json", `{"eos_token": {"content": "<done>"}}`, []int32{7, 4}},
		{"tokenizer_config.json", `{"chat_template": "<|im_start|>{{ text }}<|im_end|>"}`, []int32{7, 3}},
		{"tokenizer_config.json", `{"chat_template": [{"name": "default", "template": "<|im_end|>"}]}`, []int32{7, 3}},
		{"chat_template.jinja", "<|im_start|>{{ text }}<|im_end|>", []int32{7, 3}},
	} {
		for _, layout := range layouts {
			folder, files := c.Folder(t, tenon.F32, `{"eos_token_id":7}`), maps.Clone(layout)
			if given := files[test.file]; given != "" {
				files[test.file] = strings.TrimSuffix(given, "}") + "," + test.text[1:]
			} else {
				files[test.file] = test.text
			}
			for file, text := range files {
				if err := os.WriteFile(filepath.Join(folder, file), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if got := load(t, folder, lm.Options{}).StopTokens(); !slices.Equal(got, test.want) {
				t.Errorf("%v: got %v, want %v", files, got, test.want)
			}
		}
	}
}

func TestLoadEndsWithItsContext(t *testing.T) {
	cases := modeltest.Read(t, "testdata")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, path := range []string{cases["llama2"].Folder(t, tenon.F32, "{}"), ggufFile(t, cases["qwen3.gguf"].GGUF(t))} {
		if _, err := llama.Load(ctx, path, lm.Options{}); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func checkRefused(t *testing.T, path, want string) {
	t.Helper()
	_, err := llama.Load(t.Context(), path, lm.Options{})
	if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, errors.ErrUnsupported) != strings.HasPrefix(want, "unsupported") {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestLoadNamesWhatItRefuses(t *testing.T) {
	c := modeltest.Read(t, "testdata")["smollm2"]
	for changes, want := range map[string]string{
		`{"model_type":"gemma"}`:                          `unsupported architecture "gemma"`,
		`{"auto_map":{"AutoModelForCausalLM":"own.Net"}}`: `unsupported custom architecture "own.Net"`,
		`{"quantization_config":{"bits":4}}`:              `unsupported setting "quantization_config"`,
		`{"model_type":null}`:                             "config.json has no model_type",
		`{"hidden_act":"xielu"}`:                          `unsupported hidden_act "xielu"`,
		`{"use_sliding_window":true}`:                     `unsupported setting "use_sliding_window"`,
		`{"layer_types":["sliding_attention"]}`:           `unsupported layer_types "sliding_attention"`,
		`{"partial_rotary_factor":0.5}`:                   `unsupported setting "partial_rotary_factor"`,
		`{"rope_scaling":{"type":"spiral","long":[1]}}`:   `unsupported rope_type "spiral"`,
		`{"rope_scaling":{"type":"yarn","mscale":2}}`:     `unsupported rope setting "mscale"`,
		`{"rope_scaling":{"type":"linear","factor":0}}`:   "must be positive",
		`{"rope_theta":-1}`:                               "rope_theta is -1",
		`{"num_hidden_layers":1000000000}`:                "num_hidden_layers is 1000000000",
		`{"num_attention_heads":0}`:                       "num_attention_heads is 0",
		`{"num_key_value_heads":3}`:                       "4 is not a multiple of num_key_value_heads 3",
		`{"num_hidden_layers":3}`:                         `missing "model.layers.2.input_layernorm.weight"`,
		`{"intermediate_size":65}`:                        "has sizes [64 32], not",
		`{"tie_word_embeddings":false}`:                   `missing "lm_head.weight"`,
		`{"model_type":"qwen2"}`:                          "missing \"model.layers.0.self_attn.k_proj.bias",
		`{"model_type":"qwen3","head_dim":8}`:             "missing \"model.layers.0.self_attn.k_norm",
		`{"eos_token_id":"end"}`:                          "eos_token_id",
	} {
		checkRefused(t, c.Folder(t, tenon.F32, changes), want)
	}
	checkRefused(t, c.Folder(t, tenon.I8, "{}"), `unsupported type of weights "i8"`)
}

func TestLoadNamesWhatItRefusesInGGUF(t *testing.T) {
	data := modeltest.Read(t, "testdata")["llama3.gguf"].GGUF(t)
	for _, test := range []struct{ old, changed, want string }{
		{"llama", "gemma", `unsupported architecture "gemma"`},
		{"rope.freq_base", "sliding_window", `unsupported setting "llama.sliding_window"`},
		{"rope_freqs", "rope_other", `unsupported tensor "rope_other.weight"`},
		{"llama.block_count", "other.block_count", `missing "llama.block_count"`},
		{"blk.1.ffn_up", "blk.2.ffn_up", `missing "blk.1.ffn_up.weight"`},
		{"llama.attention.head_count_kv", "other.attention.head_count_kv", `"blk.0.attn_k.weight" has sizes [16 32], not [32 32]`},
	} {
		checkRefused(t, ggufFile(t, bytes.ReplaceAll(data, []byte(test.old), []byte(test.changed))), test.want)
	}
}
