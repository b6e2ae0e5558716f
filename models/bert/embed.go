package bert

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon"
)

// batchTokens bounds the tokens that a batch takes through the network, and so the memory that a call takes.
const batchTokens = 1024

// Embed returns a vector of [Model.Width] numbers for each text. It follows the model's
// sentence-transformers files; a model without them gets the mean of its tokens' states.
// A text of more than [Model.MaxTokens] tokens is a [*TooLongError], unless [Options.LongTexts] says otherwise.
//
// Pass many texts at once: Embed runs them together, in batches of
// bounded size. The other texts can change a vector only by rounding.
func (m *Model) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	waiting, err := m.text.sequences(ctx, texts, m.long)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(waiting, func(a, b sequence) int { return len(b.ids) - len(a.ids) })

	vectors := make([][]float32, len(texts))
	sums := windowSums{}
	for len(waiting) > 0 {
		batch := nextBatch(waiting, m.onCPU)
		values, err := m.embedBatch(ctx, batch)
		if err != nil {
			return nil, err
		}
		whole := len(values) / len(batch)
		for i, s := range batch {
			vector := values[i*whole : (i+1)*whole]
			if s.share > 0 {
				sums.add(s, vector)
			} else {
				vectors[s.index] = slices.Clip(vector[:m.Width()])
			}
		}
		waiting = waiting[len(batch):]
	}
	for index, sum := range sums {
		vectors[index] = meanOf(sum, m.pooler.normalized)[:m.Width()]
	}
	return vectors, nil
}

// padded lays sequences out in rows of one length.
func padded(sequences []sequence, length int) Input {
	ids, counts := make([]int32, len(sequences)*length), make([]int32, len(sequences))
	for i, s := range sequences {
		counts[i] = int32(copy(ids[i*length:], s.ids))
	}
	return Input{
		IDs:     tenon.Wrap(ids, len(sequences), length).Named(Batch, Seq),
		Lengths: tenon.Wrap(counts).Named(Batch),
	}
}

// nextBatch takes from sequences, the longest first, as many as fit with little padding.
// If the batch is to be packed, only its last states are padded, so it may have more.
func nextBatch(sequences []sequence, packed bool) []sequence {
	longest, padding := len(sequences[0].ids), 0
	for n := 1; n < len(sequences); n++ {
		padding += longest - len(sequences[n].ids)
		tokens, mostPadding := (n+1)*longest, batchTokens/16
		if packed {
			tokens, mostPadding = tokens-padding, batchTokens
		}
		if tokens > batchTokens || padding > mostPadding {
			return sequences[:n]
		}
	}
	return sequences
}

func (m *Model) embedBatch(ctx context.Context, batch []sequence) ([]float32, error) {
	in := padded(batch, len(batch[0].ids))
	x, err := m.Encode(ctx, in)
	if err != nil {
		return nil, err
	}
	pooled, err := m.pool.Call(ctx, states{x, in.Lengths})
	defer tenon.Release(x, pooled)
	if err != nil {
		return nil, err
	}
	return tenon.Data[float32](pooled)
}
