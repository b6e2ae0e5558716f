package llama_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/models/lm"
)

var exactly = lm.Options{Compile: []tenon.Option{tenon.Precision(tenon.F32)}}

func checkGreedy(t *testing.T, c modeltest.Case, model *lm.Model) {
	t.Helper()
	if c.Greedy == nil {
		return
	}
	var got []int32
	for id, err := range model.Generate(t.Context(), c.Prompt, lm.GenerateOptions{MaxTokens: len(c.Greedy)}) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, id)
	}
	if !slices.Equal(got, c.Greedy) {
		t.Errorf("got %v, want %v", got, c.Greedy)
	}
}

func TestArchitecturesMatchTransformers(t *testing.T) {
	for name, c := range modeltest.Read(t, "testdata/transformers") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model := load(t, c.Folder(t, tenon.F32, "{}"), lm.Options{})
			c.Check(t, model, c.Logits, tolerance)
			checkGreedy(t, c, model)
		})
	}
}

func TestExpertsInNarrowTypes(t *testing.T) {
	c := modeltest.Read(t, "testdata/transformers")["qwen3-moe"]
	folder := c.Folder(t, tenon.BF16, "{}")
	c.Check(t, load(t, folder, exactly), c.Logits, tolerance)
	c.Check(t, load(t, folder, lm.Options{Quantize: tenon.Q8_0}), c.Logits, 0.1)
}

func TestScalingExtendsTheContext(t *testing.T) {
	cases := modeltest.Read(t, "testdata/transformers")
	for _, name := range []string{"yarn-extended", "dynamic-extended"} {
		if got := load(t, cases[name].Folder(t, tenon.F32, "{}"), lm.Options{}).ContextLength(); got != 4*32 {
			t.Errorf("%s: got %d", name, got)
		}
	}
}

func TestArchitecturesNameWhatTheyRefuse(t *testing.T) {
	cases := modeltest.Read(t, "testdata/transformers")
	for _, test := range []struct{ name, changes, want string }{
		{"mistral", `{"sliding_window":-1}`, "sliding_window is -1"},
		{"mixtral", `{"num_experts_per_tok":5}`, "num_experts_per_tok is 5, and must be from 1 to 4"},
		{"mixtral", `{"num_local_experts":5}`, "has sizes [4 32 64], not [5 32 64]"},
		{"phi3", `{"partial_rotary_factor":0.5}`, "short_factor, must be 2 positive numbers"},
		{"phi3", `{"partial_rotary_factor":3}`, "partial_rotary_factor 3"},
		{"gemma2", `{"query_pre_attn_scalar":0}`, "query_pre_attn_scalar is 0"},
		{"gemma2", `{"hidden_activation":"odd"}`, `unsupported hidden_activation "odd"`},
		{"gemma3", `{"attn_logit_softcapping":5}`, `unsupported setting "attn_logit_softcapping"`},
		{"gemma3", `{"use_bidirectional_attention":true}`, `unsupported setting for generation "use_bidirectional`},
		{"gemma3", `{"sliding_window_pattern":0}`, "sliding_window_pattern is 0"},
		{"gemma4", `{"num_kv_shared_layers":9}`, "no keys to share"},
		{"gemma4", `{"per_layer_config":{"1":{"sliding_window":3}}}`, `unsupported setting in per_layer_config`},
		{"gemma4", `{"layer_types":["full_attention"]}`, "layer_types lists 1 layers, not 4"},
		{"smollm3", `{"no_rope_layers":[1]}`, "no_rope_layers lists 1 layers"},
		{"granite", `{"logits_scaling":0}`, "must be positive"},
		{"qwen3-moe", `{"decoder_sparse_step":0}`, "decoder_sparse_step is 0"},
		{"qwen3.5", `{"linear_num_key_heads":3}`, "not a multiple of linear_num_key_heads"},
		{"lfm2", `{"layer_types":["conv","mamba"]}`, `unsupported layer_types "mamba"`},
		{"lfm2", `{"conv_L_cache":1}`, "conv_L_cache is 1"},
	} {
		checkRefused(t, cases[test.name].Folder(t, tenon.F32, test.changes), test.want)
	}
}
