//go:build integration

package bert_test

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/pythontest"
	"github.com/tenon-ml/tenon/models/bert"
)

// TENON_BERT_MODELS, a list with commas, names other models to try.
func TestPublishedModelsMatchSentenceTransformers(t *testing.T) {
	names := strings.Split(cmp.Or(os.Getenv("TENON_BERT_MODELS"), "sentence-transformers/all-MiniLM-L6-v2"), ",")
	folder := t.TempDir()
	pythontest.Run(t, append([]string{"../../tools/reference/bert_cases.py", "published", folder}, names...)...)
	c := readCases(folder)
	for _, name := range names {
		got := must(load(t, name).Embed(t.Context(), c.Texts))
		t.Logf("%s: the largest difference is %.2g", name, checkClose(t, got, c.Vectors[name], 1e-4))
		averaging := must(bert.Load(t.Context(), name, bert.Options{LongTexts: bert.Average}))
		checkClose(t, must(averaging.Embed(t.Context(), c.Texts)), c.Averaged[name], 1e-4)
	}
}

func TestStoredCasesAreCurrent(t *testing.T) {
	folder := t.TempDir()
	pythontest.Run(t, "../../tools/reference/bert_cases.py", "cases", folder)
	stored, fresh := readCases("testdata"), readCases(folder)
	checkClose(t, stored.Padded, fresh.Padded, tolerance)
	for name, want := range fresh.Vectors {
		checkClose(t, stored.Vectors[name], want, tolerance)
		checkClose(t, stored.Averaged[name], fresh.Averaged[name], tolerance)
	}
}
