//go:build integration

package tokenizer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/pythontest"
)

// writtenByPython runs one command of the conformance script and returns its folder.
func writtenByPython(t *testing.T, command string) string {
	folder := t.TempDir()
	pythontest.Run(t, "../tools/reference/tokenizer_cases.py", command, folder)
	return folder
}

func TestRandomTextsMatchPython(t *testing.T) {
	t.Parallel()
	checkSuites(t, writtenByPython(t, "fuzz"))
}

func TestEveryCodePointMatchesPython(t *testing.T) {
	t.Parallel()
	folder := writtenByPython(t, "codepoints")
	input := string(must(os.ReadFile(filepath.Join(folder, "input.txt"))))
	paths := must(filepath.Glob(filepath.Join(folder, "*.json")))
	if len(paths) == 0 {
		t.Fatal("the script wrote no tokenizers")
	}
	for _, path := range paths {
		tok := must(Load(path))
		var words []string
		tok.preTokenizer.split(tok.normalizer.apply(input), func(word string, _ int) bool {
			words = append(words, word)
			return true
		})
		got := []rune(strings.Join(words, " "))
		want := []rune(string(must(os.ReadFile(strings.TrimSuffix(path, "json") + "txt"))))
		same := 0
		for same < min(len(got), len(want)) && got[same] == want[same] {
			same++
		}
		if same < max(len(got), len(want)) {
			from := max(0, same-4)
			t.Errorf("%s: got %+.12q, want %+.12q", filepath.Base(path), string(got[from:]), string(want[from:]))
		}
	}
}
