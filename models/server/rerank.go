package server

import (
	"crypto/rand"
	"encoding/json"
	"math"
)

func (h *Handler) rerank(x *exchange) error {
	var name string
	var query *string
	var documents []string
	var top int
	withDocuments := true // as Jina and vLLM have it
	err := x.readJSON(fields{
		"model": &name,
		"query": &query,
		"documents": each(mostTexts, func(name string, value json.RawMessage) error {
			document, err := readDocument(name, value)
			documents = append(documents, document)
			return err
		}),
		"top_n":            within(0, math.MaxInt32, &top),
		"return_documents": &withDocuments,
		"user":             ignored,
	})
	if err != nil {
		return err
	}
	m, err := h.modelFor("rerank", name)
	switch {
	case err != nil:
		return err
	case query == nil:
		return badField("query", "is missing")
	case len(documents) == 0:
		return badField("documents", "needs a text")
	}
	var tokens int
	matches, err := m.Text.WithProgress(func(_, total int) { tokens = total }).Rerank(x.ctx, *query, documents)
	if err != nil {
		return err
	}
	h.metrics.count(m, "prompt", tokens)
	if top > 0 {
		matches = matches[:min(top, len(matches))]
	}
	results := make([]object, len(matches))
	for i, match := range matches {
		results[i] = object{"index": match.Index, "relevance_score": match.Score}
		if withDocuments {
			results[i]["document"] = object{"text": documents[match.Index]}
		}
	}
	return x.sendJSON(object{"id": newID("rerank-"), "model": m.name, "results": results, "usage": readingUsage(tokens)})
}

// readDocument takes a string, or an object with one as its text.
func readDocument(name string, value json.RawMessage) (string, error) {
	var text *string
	var err error
	if value[0] == '{' {
		err = fields{"text": &text}.read(name, value)
	} else {
		err = decode(name, value, &text)
	}
	if err != nil {
		return "", err
	}
	if text == nil {
		return "", badField(name+".text", "is missing")
	}
	return *text, nil
}

func newID(prefix string) string { return prefix + rand.Text() }
