//go:build integration

package tokenizer

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/pythontest"
)

// TENON_TOKENIZER_TEXTS sets the number of texts for each of the 17 tokenizers.
// The default gives at least 10,000 different ones to each kind of model.
func TestSubwordsMatchPython(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	pythontest.Run(t, "../tools/reference/subword_cases.py", "fuzz", folder, cmp.Or(os.Getenv("TENON_TOKENIZER_TEXTS"), "2500"))
	checkSuites(t, folder)
}

func TestPublishedChatMatchesTransformers(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	pythontest.Run(t, "../tools/reference/chat_cases.py", folder, "HuggingFaceTB/SmolLM2-135M-Instruct")
	checkChats(t, folder)
}

func TestSettingsMatchInstalledTransformers(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "ids.json")
	pythontest.Run(t, "../tools/reference/tokenizer_config_cases.py", path)
	checkSettings(t, path)
}

// TENON_TOKENIZER_TEXTS sets the number of texts for each tokenizer.
func TestSpansMatchInstalledPython(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	pythontest.Run(t, "../tools/reference/offset_cases.py", "fuzz", folder, cmp.Or(os.Getenv("TENON_TOKENIZER_TEXTS"), "200"))
	checkSpans(t, folder)
}
