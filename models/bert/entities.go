package bert

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tenon-ml/tenon/tokenizer"
)

// An Entity is a labelled part of a text. Start and End count bytes.
type Entity struct {
	Label string  `json:"label"`
	Text  string  `json:"text"`
	Start int     `json:"start"`
	End   int     `json:"end"`
	Score float32 `json:"score"`
}

// outside is the label of words that are in no entity.
const outside = "O"

// Entities returns the entities of each text, in order, as transformers' token pipeline does with the strategy
// "first": a word has the label of its first token, and an entity the mean score of its words.
// A long text is read in overlapping windows. Where their entities overlap, the longest is kept.
func (m *Model) Entities(ctx context.Context, texts []string) ([][]Entity, error) {
	texts = slices.Clone(texts)
	entities, err := m.windowEntities(ctx, texts)
	if err != nil {
		return nil, err
	}
	for i, text := range texts {
		entities[i] = withoutOverlaps(entities[i])
		for j, e := range entities[i] {
			entities[i][j].Text = text[e.Start:e.End]
		}
	}
	return entities, nil
}

// windowEntities returns what all the windows of each text find, which may overlap. It leaves out [Entity.Text].
func (m *Model) windowEntities(ctx context.Context, texts []string) ([][]Entity, error) {
	r := &m.text
	overlap := overlapFor(r.maxTokens - len(r.opening) - len(r.closing))
	windows, results, err := m.runEach(ctx, "entities", texts, func(_ int, text string) ([]sequence, error) {
		opts := tokenizer.EncodeOptions{MaxLength: r.maxTokens, Offsets: true}
		encodings, err := r.tokenizer.EncodeWindows(text, max(overlap, 0), opts)
		return r.sequencesOf(encodings), err
	})
	if err != nil {
		return nil, err
	}
	entities := make([][]Entity, len(texts))
	for i, window := range windows {
		words := m.labelWords(texts[window.index], window, results[i])
		entities[window.index] = append(entities[window.index], joinWords(words)...)
	}
	return entities, nil
}

// labelWords returns the words of a window, from the probabilities {seq, class} of its tokens.
func (m *Model) labelWords(text string, window sequence, probabilities []float32) (words []Entity) {
	for i, span := range window.spans {
		switch {
		case span.Sequence < 0:
		case len(words) > 0 && m.text.continuesWord(text, window.spans[i-1], span):
			words[len(words)-1].End = span.End
		default:
			scores := probabilities[i*len(m.labels):][:len(m.labels)]
			best := slices.Max(scores)
			label := m.labels[max(slices.Index(scores, best), 0)] // a NaN has no index
			words = append(words, Entity{Label: label, Start: span.Start, End: span.End, Score: best})
		}
	}
	return words
}

// continuesWord reports whether a token is of the same word as the one before it. The pipeline takes
// WordPiece's own words. With any other tokenizer, a word is what lies between spaces.
func (r *textReader) continuesWord(text string, before, span tokenizer.Span) bool {
	if r.wordPiece {
		return span.Word == before.Word
	}
	last, _ := utf8.DecodeLastRuneInString(text[:span.Start])
	first, _ := utf8.DecodeRuneInString(text[span.Start:])
	return span.Start > 0 && !unicode.IsSpace(last) && !unicode.IsSpace(first)
}

// joinWords makes an entity of each run of words with one label. "B-" starts a new one.
func joinWords(words []Entity) (entities []Entity) {
	tag := func(word Entity) string { return strings.TrimPrefix(strings.TrimPrefix(word.Label, "B-"), "I-") }
	for len(words) > 0 {
		e, n := words[0], 1
		for n < len(words) && tag(words[n]) == tag(e) && !strings.HasPrefix(words[n].Label, "B-") {
			e.End, e.Score = words[n].End, e.Score+words[n].Score
			n++
		}
		e.Label = entityName(e.Label)
		e.Score, words = e.Score/float32(n), words[n:]
		if e.Label != outside {
			entities = append(entities, e)
		}
	}
	return entities
}

// entityName drops a prefix such as "B-" from a word's label.
func entityName(label string) string {
	if _, name, prefixed := strings.Cut(label, "-"); prefixed {
		return name
	}
	return label
}

// withoutOverlaps keeps the longer of two entities that overlap, or else the one with the better score.
func withoutOverlaps(entities []Entity) []Entity {
	slices.SortStableFunc(entities, func(a, b Entity) int { return a.Start - b.Start })
	kept := []Entity{} // which JSON writes as []
	for _, e := range entities {
		if len(kept) == 0 || e.Start >= kept[len(kept)-1].End {
			kept = append(kept, e)
			continue
		}
		last := &kept[len(kept)-1]
		if cmp.Or(cmp.Compare(e.End-e.Start, last.End-last.Start), cmp.Compare(e.Score, last.Score)) > 0 {
			*last = e
		}
	}
	return kept
}
