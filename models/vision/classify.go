package vision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// A Label has a class's name in Label, and an image's score for it in Score. Text classifiers give the same type.
type Label = bert.Label

// classes turns a network's results into labels.
type classes struct {
	names   []string
	score   func(logits []float32) // in place
	vectors [][]float32            // of candidate labels, or nil for a trained classifier
}

func readClassifier(from source, features int) (layer.Dense, *classes, error) {
	c := struct {
		Names     map[int]string `json:"id2label"`
		Count     int            `json:"num_labels"`
		Problem   string         `json:"problem_type"`
		TimmNames []string       `json:"label_names"`
		TimmCount int            `json:"num_classes"`
	}{}
	if err := from.Config(&c); err != nil {
		return layer.Dense{}, nil, err
	}
	count := cmp.Or(len(c.Names), c.Count, c.TimmCount, 2)
	if from.kind.NewHead && from.kind.Labels != count {
		count, c.Names = from.kind.Labels, nil
	}
	if err := pretrained.CheckSizes(pretrained.LargestSize, map[string]int{"num_labels": count}); err != nil {
		return layer.Dense{}, nil, err
	}
	head := struct {
		Linear layer.Dense `safetensors:"classifier"`
	}{linear(features, count, true)}
	if err := from.weights.Fill(&head); err != nil {
		return layer.Dense{}, nil, err
	}
	result := &classes{names: make([]string, count), score: softmax}
	copy(result.names, c.TimmNames)
	for i, name := range result.names {
		result.names[i] = cmp.Or(c.Names[i], name, fmt.Sprint("LABEL_", i))
	}
	switch {
	case c.Problem == "regression":
		result.score = func([]float32) {}
	case c.Problem == "multi_label_classification" || count == 1:
		result.score = sigmoid
	}
	return head.Linear, result, nil
}

func sigmoid(logits []float32) {
	for i, x := range logits {
		logits[i] = float32(1 / (1 + math.Exp(-float64(x))))
	}
}

func softmax(logits []float32) {
	largest, total := slices.Max(logits), 0.0
	for i, x := range logits {
		logits[i] = float32(math.Exp(float64(x - largest)))
		total += float64(logits[i])
	}
	for i := range logits {
		logits[i] /= float32(total)
	}
}

// ErrNoLabels is returned by [Model.Classify] for CLIP or SigLIP until it has candidates: see [Model.WithLabels].
var ErrNoLabels = errors.New("this model has no labels of its own, and needs some to choose from")

// Classify returns the top labels of each image, best first, or all of them if top is 0.
// The scores are those of transformers' pipelines: a softmax, or a sigmoid where several labels may hold.
//
// If an image cannot be read, it returns the labels of those before it, and an [*ImageError].
func (m *Model) Classify(ctx context.Context, images []Image, top int) ([][]Label, error) {
	switch {
	case top < 0:
		return nil, fmt.Errorf("cannot give the top %d labels: %w", top, tenon.ErrValue)
	case m.classes == nil && m.text != nil:
		return nil, ErrNoLabels
	case m.classes == nil:
		return nil, cmp.Or(m.kind.Require("classify"), errors.New("the weights have no classifier; use tenon embed"))
	}
	results := make([][]Label, 0, len(images))
	err := m.each(ctx, images, func(embedding, logits []float32) {
		for _, vector := range m.classes.vectors {
			logits = append(logits, m.Similarity(embedding, vector))
		}
		results = append(results, m.classes.best(logits, top))
	})
	return results, err
}

func (c *classes) best(logits []float32, top int) []Label {
	c.score(logits)
	labels := make([]Label, len(logits))
	for i, score := range logits {
		labels[i] = Label{Label: c.names[i], Score: score}
	}
	slices.SortStableFunc(labels, func(a, b Label) int { return cmp.Compare(b.Score, a.Score) })
	if top == 0 || top >= len(labels) {
		return labels
	}
	return slices.Clone(labels[:top]) // so that the others can go
}

// WithLabels returns a CLIP or SigLIP model that classifies images among labels of your own, and shares m's weights.
// Each label takes the place of {} in the template, which if empty is "This is a photo of {}.".
func (m *Model) WithLabels(ctx context.Context, labels []string, template string) (*Model, error) {
	template = cmp.Or(template, "This is a photo of {}.")
	switch {
	case len(labels) == 0:
		return nil, fmt.Errorf("there are no labels to choose from: %w", tenon.ErrValue)
	case !strings.Contains(template, "{}"):
		return nil, fmt.Errorf("the template %q has no {} for the label: %w", template, tenon.ErrValue)
	}
	texts := make([]string, len(labels))
	for i, label := range labels {
		texts[i] = strings.ReplaceAll(template, "{}", label)
	}
	vectors, err := m.EmbedTexts(ctx, texts)
	if err != nil {
		return nil, err
	}
	labelled := *m
	labelled.classes = &classes{names: slices.Clone(labels), score: m.text.score, vectors: vectors}
	return &labelled, nil
}
