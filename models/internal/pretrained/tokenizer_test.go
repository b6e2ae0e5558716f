package pretrained_test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/tokenizer"
)

func TestATokenizerLoadsOfflineWithoutItsOlderFiles(t *testing.T) {
	cache, commit := t.TempDir(), strings.Repeat("a", 40)
	t.Setenv("HF_HUB_CACHE", cache)
	t.Setenv("HF_HUB_OFFLINE", "1")
	snapshot := "snapshots/" + commit + "/"
	for file, text := range map[string]string{
		"refs/main":                        commit,
		snapshot + "config.json":           `{}`,
		snapshot + "tokenizer_config.json": `{}`,
		snapshot + "tokenizer.json":        `{"model":{"type":"WordLevel","vocab":{"?":0,"fox":1},"unk_token":"?"}}`,
	} {
		path := filepath.Join(cache, "models--owner--name", file)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	folder, err := pretrained.Open(t.Context(), "owner/name", nil)
	if err != nil {
		t.Fatal(err)
	}
	words, err := folder.Tokenizer(tokenizer.LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := words.Encode("fox", tokenizer.EncodeOptions{}); err != nil || !slices.Equal(got.IDs, []int32{1}) {
		t.Errorf("got %v, %v", got.IDs, err)
	}
}
