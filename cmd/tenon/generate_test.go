package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/safetensors"
)

// alphabetModel writes a Llama whose layer does nothing, and whose head follows each letter with the next.
func alphabetModel(t *testing.T) string {
	folder, eye, ones := t.TempDir(), tenon.Eye(tenon.F32, 4), tenon.Ones(tenon.F32, 4)
	for file, text := range map[string]string{
		"config.json": `{"model_type":"llama","vocab_size":4,"hidden_size":4,"intermediate_size":4,
			"num_hidden_layers":1,"num_attention_heads":1,"max_position_embeddings":8}`,
		"tokenizer.json":      `{"model":{"type":"BPE","vocab":{"a":0,"b":1,"c":2,"d":3},"merges":[]},"decoder":{"type":"Fuse"}}`,
		"chat_template.jinja": `{{ messages[0].content }}d`,
	} {
		must(0, os.WriteFile(filepath.Join(folder, file), []byte(text), 0o600))
	}
	weights := map[string]tenon.Tensor{
		"model.embed_tokens.weight": eye, "model.norm.weight": ones, "lm_head.weight": eye.Take(0, tenon.FromSlice([]int{3, 0, 1, 2})),
		"model.layers.0.input_layernorm.weight": ones, "model.layers.0.post_attention_layernorm.weight": ones,
	}
	for name := range strings.FieldsSeq("self_attn.q self_attn.k self_attn.v self_attn.o mlp.gate mlp.up mlp.down") {
		weights["model.layers.0."+name+"_proj.weight"] = tenon.Zeros(tenon.F32, 4, 4)
	}
	must(0, safetensors.Save(t.Context(), filepath.Join(folder, "model.safetensors"), weights, safetensors.SaveOptions{}))
	return folder
}

func TestGenerate(t *testing.T) {
	model := alphabetModel(t)
	for _, test := range []struct {
		args           string
		status         int
		stdout, stderr string
	}{
		{"ab --max-tokens 3", 0, "cda", "generated: 3 at "},
		{"ab --max-tokens 0", 0, "", ""},
		{"ab --max-tokens 3 --quantize Q8_0", 0, "cda", "tokens/s"},
		{"ab --max-tokens 2 --chat", 0, "ab", "prompt: 3 at "},
		{"abcdab --temperature 9 --top-k 1", 0, "cda", "stopped at the context length of 8"},
		{"abcdabcda", exitFailure, "", "9 tokens are past the context length of 8"},
		{"a\xff", exitFailure, "", "not UTF-8"},
		{"", exitUsage, "", "needs a MODEL and one PROMPT"},
		{"a --temperature -1", exitUsage, "", "temperature"},
		{"a --quantize q1", exitUsage, "", `not "q1"`},
	} {
		status, stdout, stderr := execute(t, "", append([]string{"generate", model}, strings.Fields(test.args)...)...)
		if status != test.status || stdout != test.stdout || !strings.Contains(stderr, test.stderr) {
			t.Errorf("%q: got status %d, %q and %q", test.args, status, stdout, stderr)
		}
	}
}

func TestWhichGenerationsRepeat(t *testing.T) {
	model := alphabetModel(t)
	// At a temperature of 1, one text of 8 letters in 25 is the likeliest.
	const runs = 12
	for flags, repeats := range map[string]bool{
		"":                          true,
		"--top-k 4 --temperature 0": true,
		"--top-k 4 --seed 0":        true,
		"--temperature 1 --seed 5":  true,
		"--temperature 1":           false,
		"--top-k 4":                 false,
		"--top-p 0.99":              false,
	} {
		texts := map[string]bool{}
		for range runs {
			_, stdout, _ := execute(t, "", append([]string{"generate", model, "a"}, strings.Fields(flags)...)...)
			texts[stdout] = true
		}
		if texts[""] || (len(texts) == 1) != repeats {
			t.Errorf("%q gave %v", flags, texts)
		}
	}
}

func TestGeneratedTextCannotCommandATerminal(t *testing.T) {
	if got := withoutControls("a\x1b[2J\u009b\n\té"); got != "a\ufffd[2J\ufffd\n\té" {
		t.Errorf("got %q", got)
	}
}
