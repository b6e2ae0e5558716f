package hub

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
)

func TestChoosingAGGUFFile(t *testing.T) {
	const many = "config.json m-Q4_K_M.gguf m-Q4_K_S.gguf m-UD-Q4_K_M.gguf m-UD-Q2_K_XL.gguf m.q4_0.GGUF m-Q4_0_4_4.gguf " +
		"m-BF16.gguf m-f16.gguf mmproj-F16.gguf imatrix.gguf m-IQ4_XS-imatrix.gguf " +
		"Q8_0/m-Q8_0-00001-of-00002.gguf Q8_0/m-Q8_0-00002-of-00002.gguf Q6_K/m.gguf " +
		"m-q5_0.gguf m-q5_0-00001-of-00002.gguf m-q5_0-00002-of-00002.gguf"
	for _, c := range []struct{ files, quantization, want, wantError string }{
		{many, "", "m-Q4_K_M.gguf", ""},
		{many, "q4_k_s", "m-Q4_K_S.gguf", ""},
		{many, "ud-q4_k_m", "m-UD-Q4_K_M.gguf", ""},
		{many, "Q2_K_XL", "m-UD-Q2_K_XL.gguf", ""},
		{many, "Q4_0", "m.q4_0.GGUF", ""},
		{many, "F16", "m-f16.gguf", ""},
		{many, "IQ4_XS", "m-IQ4_XS-imatrix.gguf", ""},
		{many, "Q8_0", "Q8_0/m-Q8_0-00001-of-00002.gguf Q8_0/m-Q8_0-00002-of-00002.gguf", ""},
		{many, "Q6_K", "Q6_K/m.gguf", ""},
		{many, "Q5_0", "m-q5_0.gguf", ""},
		{many, "m-BF16.gguf", "m-BF16.gguf", ""},
		{many, "Q4_K", "", `"BF16", "F16", "IQ4_XS", "Q4_0", "Q4_0_4_4", "Q4_K_M"`},
		{many, "(\xff", "", "no GGUF file for"},
		{"m-Q8_0.gguf mmproj-m-Q4_K_M.gguf ._m-Q8_0.gguf", "", "m-Q8_0.gguf", ""},
		{"m-Q8_0.gguf m-Q2_K.gguf", "", "", `one of "Q2_K", "Q8_0"`},
		{"1b-Q8_0.gguf 7b-Q8_0.gguf", "Q8_0", "", `one of "1b-Q8_0.gguf", "7b-Q8_0.gguf"`},
		{"1b-Q8_0.gguf 7b-Q8_0.gguf", "7b-q8_0", "7b-Q8_0.gguf", ""},
		{"model.safetensors m-Q4_K_M.gguf", "", "", ""},
		{"model.safetensors m-Q4_K_M.gguf", "Q4_K_M", "m-Q4_K_M.gguf", ""},
		{"model.safetensors Q8_0/m.gguf", "Q8_0", "Q8_0/m.gguf", ""},
		{"model.safetensors", "Q4_K_M", "", "has no GGUF file"},
		{"config.json", "", "", ""},
	} {
		folder := t.TempDir()
		for file := range strings.FieldsSeq(c.files) {
			writeFile(t, filepath.Join(folder, file), "")
		}
		files, err := mustOpen(t, folder).GGUFFiles(t.Context(), c.quantization)
		if got := strings.Join(files, " "); got != c.want || (err == nil) != (c.wantError == "") ||
			err != nil && !strings.Contains(err.Error(), c.wantError) {
			t.Errorf("%q among %.40s: got %q, %v; want %q, %q", c.quantization, c.files, got, err, c.want, c.wantError)
		}
	}
}

func TestGGUFFilesThatPythonCached(t *testing.T) {
	f := newFakeHub(t)
	t.Setenv("HF_HUB_OFFLINE", "1")
	writeFile(t, f.cached("refs/main"), firstCommit)
	writeFile(t, f.cached("snapshots/"+firstCommit+"/sub/m-Q8_0.gguf"), "")
	model := mustOpen(t, modelName)
	if files, err := model.GGUFFiles(t.Context(), "q8_0"); err != nil || len(files) != 1 || files[0] != "sub/m-Q8_0.gguf" {
		t.Errorf("got %v, %v", files, err)
	}
	// The Hub may have Q4_K_M too, so the only file in the cache is not the default.
	_, err := model.GGUFFiles(t.Context(), "")
	if !errors.Is(err, ErrOffline) || !strings.Contains(err.Error(), `the cache has "Q8_0"`) {
		t.Errorf("got %v", err)
	}
}
