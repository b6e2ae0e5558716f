package bert_test

import (
	"os"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/bert"
)

// The cases are from tools/reference/embedder_cases.py.
func TestLanguageModelsEmbedAsInSentenceTransformers(t *testing.T) {
	const limit = 2e-5
	var cases struct {
		Texts  []string
		Models map[string]struct {
			taskCase
			Queries [][]float32
		}
	}
	check(textfile.ReadJSON("testdata/decoders/embedders.json", &cases))
	for _, name := range []string{"qwen3-embedding", "embedding-gemma"} {
		t.Run(name, func(t *testing.T) {
			c := cases.Models[name]
			folder := c.withHead(t, "ForCausalLM")
			check(os.CopyFS(folder, os.DirFS("testdata/decoders/"+name)))
			loaded := must(models.Load(t.Context(), folder, models.Options{Task: "embed", LongTexts: bert.Truncate}))
			model := loaded.Text
			checkClose(t, must(model.Embed(t.Context(), cases.Texts)), c.Vectors, limit)
			checkClose(t, must(must(model.WithPrompt("query")).Embed(t.Context(), cases.Texts)), c.Queries, limit)
			checkClose(t, must(load(t, saved(t, model)).Embed(t.Context(), cases.Texts)), c.Vectors, limit)

			padded := model.Apply(model.Weights(), must(model.Tokenize(t.Context(), cases.Texts)), nil).Vectors
			checkClose(t, slices.Collect(slices.Chunk(must(tenon.Data[float32](padded)), model.Width())), c.Vectors, limit)
		})
	}
}
