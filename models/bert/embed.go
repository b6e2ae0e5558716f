package bert

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon-ml/tenon"
)

// Embed returns a vector of [Model.Width] numbers for each text. It follows the model's
// sentence-transformers files; a model without them gets the mean of its tokens' states.
// A text of more than [Model.MaxTokens] tokens is a [*TooLongError], unless [Options.LongTexts] says otherwise.
//
// Pass many texts at once: Embed runs them together, in batches of
// bounded size. The other texts can change a vector only by rounding.
func (m *Model) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors, err := m.runTexts(ctx, "embed", texts)
	for i, whole := range vectors {
		vectors[i] = slices.Clip(whole[:m.Width()])
	}
	return vectors, err
}

// runTexts returns a row for each text.
func (m *Model) runTexts(ctx context.Context, task string, texts []string) ([][]float32, error) {
	sequences, results, err := m.runEach(ctx, task, texts, func(i int, text string) ([]sequence, error) {
		return m.text.read(i, text, m.long)
	})
	if err != nil {
		return nil, err
	}
	return byText(len(texts), sequences, results, m.pooler.normalized), nil
}

// runEach does a task for the sequences that read gives for each text. It returns those, and the result of each.
func (m *Model) runEach(ctx context.Context, task string, texts []string, read reading) ([]sequence, [][]float32, error) {
	if err := m.kind.Require(task); err != nil {
		return nil, nil, err
	}
	sequences, err := readEach(ctx, texts, read)
	if err != nil {
		return nil, nil, err
	}
	results, err := m.run(ctx, task, sequences)
	return sequences, results, err
}

// WithPrompt returns the same model, except that it puts one of its named prompts, such as "query" or "passage",
// before each text in place of the default one. The two share their weights and compiled code.
func (m *Model) WithPrompt(name string) (*Model, error) {
	prompt, listed := m.settings.Prompts[name]
	if !listed {
		names := slices.Sorted(maps.Keys(m.settings.Prompts))
		return nil, fmt.Errorf("the model has no prompt named %q, only %.100q: %w", name, names, tenon.ErrValue)
	}
	return m.WithPromptText(prompt)
}

// WithPromptText is [Model.WithPrompt] for a prompt of the caller's own, which may be empty. Unlike
// a prefix of the texts it opens every window, and pooling leaves it out if the model's files say so.
func (m *Model) WithPromptText(prompt string) (*Model, error) {
	other := *m
	if err := other.text.setPrompt(prompt); err != nil {
		return nil, err
	}
	return &other, nil
}
