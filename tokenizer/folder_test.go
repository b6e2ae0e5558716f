package tokenizer

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// editedFolder copies a folder of testdata/spans with one file changed, or removed if edit returns nil.
func editedFolder(t testing.TB, name, file string, edit func([]byte) []byte) string {
	folder := t.TempDir()
	must(0, os.CopyFS(folder, os.DirFS("testdata/spans/"+name+"-folder")))
	path := filepath.Join(folder, file)
	old, _ := os.ReadFile(path)
	if data := edit(old); data != nil {
		must(0, os.WriteFile(path, data, 0o600))
	} else {
		must(0, os.Remove(path))
	}
	return folder
}

func replacing(old, by string) func([]byte) []byte {
	return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(old), []byte(by)) }
}

func appending(text string) func([]byte) []byte {
	return func(data []byte) []byte { return append(data, text...) }
}

func writing(text string) func([]byte) []byte { return func([]byte) []byte { return []byte(text) } }

func TestVocabulariesAsEditorsSaveThem(t *testing.T) {
	const text = "the quick brown fox thinks, 中文 <mask>"
	edits := map[string]func([]byte) []byte{
		"CRLF":             replacing("\n", "\r\n"),
		"trailing spaces":  replacing("\n", " \t\n"),
		"blank last lines": appending("\n\n"),
		"BOM":              func(data []byte) []byte { return append([]byte("\ufeff"), data...) },
		"UTF-16": func(data []byte) []byte {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(data))
		},
	}
	for file, name := range map[string]string{"vocab.txt": "mpnet", "vocab.json": "roberta", "merges.txt": "roberta"} {
		want := must(must(LoadFolder("testdata/spans/"+name+"-folder", LoadOptions{})).Encode(text, EncodeOptions{})).IDs
		for how, edit := range edits {
			tok, err := LoadFolder(editedFolder(t, name, file, edit), LoadOptions{})
			if err != nil || !slices.Equal(must(tok.Encode(text, EncodeOptions{})).IDs, want) {
				t.Errorf("%s with %s gives other ids, or fails: %v", file, how, err)
			}
		}
	}
}

func TestRefusedFolders(t *testing.T) {
	removing := func([]byte) []byte { return nil }
	for _, c := range []struct {
		name, file string
		edit       func([]byte) []byte
		want       string
		is         error
	}{
		{"bert", "vocab.txt", removing, "no tokenizer.json, and no vocab.txt", fs.ErrNotExist},
		{"bert", "vocab.txt", writing("\n"), "vocab.txt is empty", nil},
		{"bert", "vocab.txt", replacing("[PAD]", "\n[PAD]"), "line 1 is blank", nil},
		{"bert", "vocab.txt", replacing("[UNK]", "x"), `"[UNK]" is not in the vocab`, nil},
		{"bert", "vocab.txt", replacing("é", "\xe9"), "not UTF-8", nil},
		{"bert", "vocab.txt", appending(strings.Repeat("a", maxTokenLen+1)), "the limit is 4096", nil},
		{"bert", "special_tokens_map.json", writing(`{"sep_token":null}`), "no sep token", nil},
		{"bert", "config.json", writing(`{"model_type":"other"}`), `model_type "other"`, errors.ErrUnsupported},
		{"gpt2", "merges.txt", removing, "no merges.txt", nil},
		{"gpt2", "merges.txt", appending("a b c"), `merges.txt: merge "a b c"`, nil},
		{"gpt2", "vocab.json", writing(`["a"]`), "not a JSON object", nil},
		{"t5", "spiece.model", func(data []byte) []byte { return data[:len(data)/2] }, "cut off", nil},
		{"t5", "spiece.model", writing("IQ== 0\nIg== 1\n"), "not a SentencePiece model", nil},
		{"t5", "spiece.model", appending("\x12\x02\x18\x03"), "word or char", errors.ErrUnsupported},
		{
			"t5", "tokenizer_config.json", writing(`{"tokenizer_class":"AlbertTokenizer"}`),
			"AlbertTokenizer", errors.ErrUnsupported,
		},
	} {
		_, err := LoadFolder(editedFolder(t, c.name, c.file, c.edit), LoadOptions{})
		if err == nil || !strings.Contains(err.Error(), c.want) || c.is != nil && !errors.Is(err, c.is) {
			t.Errorf("%s: got %v, want %q", c.file, err, c.want)
		}
	}
	folder := editedFolder(t, "t5", "spiece.model", writing(""))
	must(0, os.Truncate(filepath.Join(folder, "spiece.model"), maxVocabularyFile+1))
	if _, err := LoadFolder(folder, LoadOptions{}); err == nil || !strings.Contains(err.Error(), "the limit is") {
		t.Errorf("an oversized file: got %v", err)
	}
}
