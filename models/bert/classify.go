package bert

import (
	"cmp"
	"context"
	"slices"
)

// A Label is a class, and a text's score for it.
type Label struct {
	Label string  `json:"label"`
	Score float32 `json:"score"`
}

// Classify returns every label for each text, the best first. As in transformers' pipeline, the scores are a softmax,
// or sigmoids if the model has one label or allows several at once, or a regression's own values.
// Long texts are as for [Model.Embed].
func (m *Model) Classify(ctx context.Context, texts []string) ([][]Label, error) {
	rows, err := m.runTexts(ctx, "classify", texts)
	if err != nil {
		return nil, err
	}
	labels := make([][]Label, len(rows))
	for i, scores := range rows {
		for class, score := range scores {
			labels[i] = append(labels[i], Label{m.labels[class], score})
		}
		slices.SortStableFunc(labels[i], func(a, b Label) int { return cmp.Compare(b.Score, a.Score) })
	}
	return labels, nil
}

// A Match says how well one of the texts suits a query.
type Match struct {
	Index int     `json:"index"`
	Score float32 `json:"score"`
}

// Rerank returns a match for each text, the best first. The scores are those of sentence-transformers'
// CrossEncoder.predict: a sigmoid of the logit, unless the model's files name another activation.
// A query and a text that together pass [Model.MaxTokens] are a [*TooLongError], unless [Options.LongTexts]
// says otherwise.
func (m *Model) Rerank(ctx context.Context, query string, texts []string) ([]Match, error) {
	if err := checkUTF8("the query", query); err != nil {
		return nil, err
	}
	sequences, results, err := m.runEach(ctx, "rerank", texts, func(i int, text string) ([]sequence, error) {
		return m.text.readPair(i, query, text, m.long)
	})
	if err != nil {
		return nil, err
	}
	matches := make([]Match, len(texts))
	for i, scores := range byText(len(texts), sequences, results, false) {
		matches[i] = Match{i, scores[0]}
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(b.Score, a.Score) })
	return matches, nil
}
