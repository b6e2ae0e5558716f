package tokenizer

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// withFiles copies a tokenizer of testdata to a folder with other files, and returns its path.
func withFiles(t *testing.T, name string, files map[string]json.RawMessage) string {
	folder := t.TempDir()
	files["tokenizer.json"] = must(os.ReadFile(filepath.Join("testdata", name+".json")))
	for file, data := range files {
		must(0, os.WriteFile(filepath.Join(folder, file), data, 0o600))
	}
	return filepath.Join(folder, "tokenizer.json")
}

func TestSettingsMatchTransformers(t *testing.T) { checkSettings(t, "testdata/config/ids.json") }

// checkSettings reads what tools/reference/tokenizer_config_cases.py wrote.
func checkSettings(t *testing.T, path string) {
	var cases []struct {
		Tokenizer string
		Files     map[string]json.RawMessage
		IDs       map[string][]int32
	}
	must(0, textfile.ReadJSON(path, &cases))
	if len(cases) == 0 {
		t.Fatal("no cases in", path)
	}
	for _, c := range cases {
		tok := must(Load(withFiles(t, c.Tokenizer, c.Files)))
		for text, want := range c.IDs {
			if got := must(tok.Encode(text, EncodeOptions{})).IDs; !slices.Equal(got, want) {
				t.Errorf("%s, %s, %s, %q:\n got %v\nwant %v",
					c.Tokenizer, c.Files["config.json"], c.Files["tokenizer_config.json"], text, got, want)
			}
		}
	}
}

func TestLoadOptions(t *testing.T) {
	config := json.RawMessage(`{"tokenizer_class":"BertTokenizer","do_lower_case":false}`)
	path := withFiles(t, "uncased", map[string]json.RawMessage{"tokenizer_config.json": config})
	for _, c := range []struct {
		opts LoadOptions
		want string
	}{
		{LoadOptions{}, "Hello"},
		{LoadOptions{Lowercase: true}, "hello"},
		{LoadOptions{Settings: map[string]any{"do_lower_case": true}}, "hello"},
	} {
		tok := must(LoadFolder(filepath.Dir(path), c.opts))
		got := tokensOf(tok, must(tok.Encode("Hello[MASK]", EncodeOptions{OmitSpecial: true})).IDs)
		if !slices.Equal(got, []string{c.want, "[MASK]"}) {
			t.Errorf("%+v: got %q, want %s [MASK]", c.opts, got, c.want)
		}
	}
}

func TestBadSettingIsNamed(t *testing.T) {
	const file = "tokenizer_config.json"
	_, err := Load(withFiles(t, "uncased", map[string]json.RawMessage{file: []byte(`{"legacy":"no"}`)}))
	if err == nil || !strings.Contains(err.Error(), file) || !strings.Contains(err.Error(), "legacy") {
		t.Errorf("got %v", err)
	}
}
