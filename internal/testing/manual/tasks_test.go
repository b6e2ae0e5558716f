package manual_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
)

func TestSearching(t *testing.T) {
	inFolderWith(t, map[string]string{"model": "models/bert/testdata/base"})
	ctx, query, Doc := t.Context(), "the fox", tenon.Name("doc")
	docs := []string{"a dog", "the fox", "brown"}
	embedder := must(bert.Load(ctx, "model", bert.Options{}))
	reranker := must(bert.Load(ctx, "model", bert.Options{Labels: []string{"score"}}))

	vectors, err := embedder.Embed(ctx, docs)
	check(err)
	index := tenon.FromSlice(slices.Concat(vectors...), len(docs), embedder.Width()).Named(Doc, bert.D)
	index = index.Div(index.Norm(2, bert.D))
	err = tenon.Eval(ctx, index)
	check(err)

	// For each query:
	vectors, err = embedder.Embed(ctx, []string{query})
	check(err)
	scores := index.Dot(tenon.FromSlice(vectors[0]).Named(bert.D), bert.D)
	_, nearest := scores.TopK(Doc, min(20, len(docs)), tenon.Descending)
	places, err := tenon.Data[int](nearest)
	check(err)
	var candidates []string
	for _, place := range places {
		candidates = append(candidates, docs[place])
	}
	matches, err := reranker.Rerank(ctx, query, candidates) // the best first, each with its Index and Score
	check(err)

	expect(t, []any{candidates[0], len(matches)}, "[the fox 3]")
}

func TestRedacting(t *testing.T) {
	inFolderWith(t, map[string]string{"base": "models/bert/testdata/base"})
	ctx := t.Context()
	// With one label, every word is a name.
	check(must(bert.Load(ctx, "base", bert.Options{Labels: []string{"B-PER"}})).Save(ctx, "dslim/bert-base-NER"))
	config := string(must(os.ReadFile("dslim/bert-base-NER/config.json")))
	config = strings.Replace(config, "ForSequenceClassification", "ForTokenClassification", 1)
	check(os.WriteFile("dslim/bert-base-NER/config.json", []byte(config), 0o600))
	check(os.WriteFile("letter.txt", []byte("the fox\n"), 0o600))
	file := must(os.Open("letter.txt"))
	defer file.Close()

	model, err := bert.Load(ctx, "dslim/bert-base-NER", bert.Options{})
	check(err)
	text, err := model.Redact(ctx, file, "PER") // from any io.Reader
	check(err)

	expect(t, text, "[PER] [PER]\n")
}
