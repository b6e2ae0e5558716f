package bert

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// Redact returns a text in which each entity with one of these labels, or with none given any entity, is replaced by
// its label in brackets, as in "[PER]". It hides only what the model finds, and models miss names.
//
// It reads up to 256 MiB of UTF-8, or of UTF-16 with its byte order mark. The result is UTF-8 with no mark, and keeps
// every line ending, even within an entity. The model reads each paragraph apart, and a long one in overlapping
// windows. Unlike [Model.Entities], Redact takes all that any window finds.
func (m *Model) Redact(ctx context.Context, r io.Reader, labels ...string) (string, error) {
	if err := m.kind.Require("entities"); err != nil {
		return "", err
	}
	if err := m.checkEntityLabels(labels); err != nil {
		return "", err
	}
	text, err := textfile.ReadAll(r)
	if err != nil {
		return "", err
	}
	// Some tokenizers have a token for CR, which would make the result depend on the editor.
	plain, endings := withLineFeeds(text)
	// Models learn from sentences, and miss more in a full window. A line is too little: a name may go on in the next.
	paragraphs := strings.SplitAfter(plain, "\n\n")
	found, err := m.windowEntities(ctx, paragraphs)
	if err != nil {
		return "", err
	}
	isKept := func(e Entity) bool { return len(labels) > 0 && !slices.Contains(labels, e.Label) }
	var out strings.Builder
	for i, paragraph := range paragraphs {
		out.WriteString(hide(paragraph, slices.DeleteFunc(found[i], isKept)))
	}
	return withEndings(out.String(), endings), nil
}

// checkEntityLabels refuses a misspelt label, which would leave every name in.
func (m *Model) checkEntityLabels(labels []string) error {
	var known []string
	for _, label := range m.labels {
		if name := entityName(label); name != outside && !slices.Contains(known, name) {
			known = append(known, name)
		}
	}
	for _, label := range labels {
		if !slices.Contains(known, label) {
			return fmt.Errorf("the model has no label %.100q, only %.100q: %w", label, known, tenon.ErrValue)
		}
	}
	return nil
}

// hide replaces entities by their labels and their line feeds. It joins those that overlap, and like ones that touch.
func hide(text string, entities []Entity) string {
	slices.SortStableFunc(entities, func(a, b Entity) int { return a.Start - b.Start })
	var out strings.Builder
	done, label := 0, ""
	for _, e := range entities {
		if e.Start > done || e.Start == done && e.Label != label {
			out.WriteString(text[done:e.Start] + "[" + e.Label + "]")
			done, label = e.Start, e.Label
		}
		if e.End > done {
			out.WriteString(strings.Repeat("\n", strings.Count(text[done:e.End], "\n")))
			done = e.End
		}
	}
	return out.String() + text[done:]
}

// withLineFeeds turns each CRLF and CR into LF, and also returns what each line ended with.
func withLineFeeds(text string) (plain string, endings []string) {
	var out strings.Builder
	for {
		at := strings.IndexAny(text, "\r\n")
		if at < 0 {
			return out.String() + text, endings
		}
		ending := text[at : at+1]
		if strings.HasPrefix(text[at:], "\r\n") {
			ending = "\r\n"
		}
		out.WriteString(text[:at] + "\n")
		endings = append(endings, ending)
		text = text[at+len(ending):]
	}
}

// withEndings undoes withLineFeeds.
func withEndings(text string, endings []string) string {
	var out strings.Builder
	for _, ending := range endings {
		line, rest, _ := strings.Cut(text, "\n")
		out.WriteString(line + ending)
		text = rest
	}
	return out.String() + text
}
