package bert

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tokenizer"
)

// An Answer is a part of a passage. Start and End count bytes.
type Answer struct {
	Text  string  `json:"text"`
	Start int     `json:"start"`
	End   int     `json:"end"`
	Score float32 `json:"score"`
}

// These are the defaults of transformers' pipeline, and what models for SQuAD are trained with.
const (
	answerWindow  = 384
	longestAnswer = 15 // tokens
)

// Answer returns the span of a passage that best answers a question, widened to whole words. Its score is the
// probability that the answer starts there, times that it ends there. A long passage is read in
// overlapping windows, and the best span of any is the answer. A passage without words is an error.
func (m *Model) Answer(ctx context.Context, question, passage string) (Answer, error) {
	if err := errors.Join(checkUTF8("the question", question), checkUTF8("the passage", passage)); err != nil {
		return Answer{}, err
	}
	windows, results, err := m.runEach(ctx, "answer", []string{passage}, func(int, string) ([]sequence, error) {
		return m.text.answerWindows(question, passage)
	})
	if err != nil {
		return Answer{}, err
	}
	best := Answer{Score: -1}
	for i, window := range windows {
		if answer := bestSpan(window.spans, results[i]); answer.Score > best.Score {
			best = answer
		}
	}
	if best.Score < 0 {
		return Answer{}, errors.New("the model's scores are not numbers")
	}
	best.Text = passage[best.Start:best.End]
	return best, nil
}

func (r *textReader) answerWindows(question, passage string) ([]sequence, error) {
	frame, err := r.tokenizer.EncodePair(question, "", tokenizer.EncodeOptions{})
	if err != nil {
		return nil, err
	}
	size := min(answerWindow, r.maxTokens)
	if len(frame.IDs) > size/2 {
		size = r.maxTokens
	}
	room := size - len(frame.IDs)
	if room < 1 {
		return nil, fmt.Errorf("the question has %d tokens, which leaves the passage none of the model's %d: %w",
			len(frame.IDs), size, tenon.ErrValue)
	}
	opts := tokenizer.EncodeOptions{MaxLength: size, Offsets: true}
	encodings, err := r.tokenizer.EncodePairWindows(question, passage, overlapFor(room), opts)
	if err == nil && len(encodings[0].IDs) == len(frame.IDs) {
		err = fmt.Errorf("the passage has no words to answer with: %w", tenon.ErrValue)
	}
	return r.sequencesOf(encodings), err
}

// bestSpan takes the logits {seq, 2} of one window. Its score is negative if there is no span.
func bestSpan(spans []tokenizer.Span, logits []float32) Answer {
	starts, ends := chances(spans, logits, 0), chances(spans, logits, 1)
	first, last, best := 0, 0, -1.0
	for i := range spans {
		for j := i; j < min(i+longestAnswer, len(spans)) && spans[i].Sequence == 1 && spans[j].Sequence == 1; j++ {
			if score := starts[i] * ends[j]; score > best {
				first, last, best = i, j, score
			}
		}
	}
	sameWord := func(i, j int) bool {
		return j >= 0 && j < len(spans) && spans[j].Sequence == 1 && spans[j].Word == spans[i].Word
	}
	for sameWord(first, first-1) {
		first--
	}
	for sameWord(last, last+1) {
		last++
	}
	return Answer{Start: spans[first].Start, End: spans[last].End, Score: float32(best)}
}

// chances is a softmax of one class over the passage's tokens and the window's first, which stands for no answer.
func chances(spans []tokenizer.Span, logits []float32, class int) []float64 {
	values, most, sum := make([]float64, len(spans)), math.Inf(-1), 0.0
	for i, span := range spans {
		values[i] = math.Inf(-1)
		if i == 0 || span.Sequence == 1 {
			values[i] = float64(logits[i*spanEnds+class])
		}
		most = max(most, values[i])
	}
	for i := range values {
		values[i] = math.Exp(values[i] - most)
		sum += values[i]
	}
	for i := range values {
		values[i] /= sum
	}
	return values
}
