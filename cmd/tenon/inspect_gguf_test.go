package main

import (
	"strings"
	"testing"
)

func TestInspectGGUF(t *testing.T) {
	for name, lines := range map[string][]string{
		"tensors": {"Q4_K q4_k [2 256] 288 B", "22 tensors", "metadata ints: [1 -2]"},
		"llama2":  {"0 tensors", "metadata tokenizer.ggml.tokens: (500 values of type string)"},
	} {
		got := succeed(t, "", "inspect", "../../gguf/testdata/"+name+".gguf")
		for _, want := range lines {
			if !strings.Contains(strings.Join(strings.Fields(got), " "), want) {
				t.Errorf("no %q in:\n%s", want, got)
			}
		}
	}
}
