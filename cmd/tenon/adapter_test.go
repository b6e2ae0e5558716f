package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/lora"
)

// backwardsAdapter writes an adapter with which an alphabetModel follows each letter with the one before it.
func backwardsAdapter(t *testing.T) string {
	eye := tenon.Eye(tenon.F32, 4)
	forwards, backwards := eye.Take(0, tenon.FromSlice([]int{3, 0, 1, 2})), eye.Take(0, tenon.FromSlice([]int{1, 2, 3, 0}))
	adapter := lora.Adapter{
		Config:  lora.Config{Rank: 4, Alpha: 4, Targets: lora.Modules{Names: []string{"lm_head"}}},
		Weights: map[string]tenon.Tensor{"lm_head.lora_A.weight": eye, "lm_head.lora_B.weight": backwards.Sub(forwards)},
	}
	folder := filepath.Join(t.TempDir(), "adapter")
	must(0, adapter.Save(t.Context(), folder))
	return folder
}

func TestAdapterAndMerge(t *testing.T) {
	model, adapter, merged := alphabetModel(t), backwardsAdapter(t), filepath.Join(t.TempDir(), "merged")
	generate := func(model string, flags ...string) []string {
		return append([]string{"generate", model, "ab", "--max-tokens", "3"}, flags...)
	}
	for _, test := range []struct {
		args           []string
		status         int
		stdout, stderr string
	}{
		{generate(model, "--adapter", adapter), 0, "adc", ""},
		{generate(model, "--adapter", adapter, "--quantize", "Q8_0"), 0, "adc", ""},
		{[]string{"merge", model, adapter, merged}, 0, "", ""},
		{generate(merged), 0, "adc", ""},
		{generate(merged, "--chat"), 0, "cba", ""},
		{generate(model), 0, "cda", ""},

		{generate(model, "--adapter", ""), exitFailure, "", "--adapter is empty"},
		{generate(model, "--adapter", t.TempDir()), exitFailure, "", "adapter_config.json"},
		{[]string{"embed", tinyModel, "a", "--adapter", adapter}, exitFailure, "", "lm_head"},
		{[]string{"merge", model, adapter, merged}, exitFailure, "", "exists"},
		{[]string{"merge", model, adapter}, exitUsage, "", "FOLDER"},
	} {
		status, stdout, stderr := execute(t, "", test.args...)
		if status != test.status || stdout != test.stdout || !strings.Contains(stderr, test.stderr) {
			t.Errorf("%q: got status %d, %q and %q", test.args, status, stdout, stderr)
		}
	}
}
