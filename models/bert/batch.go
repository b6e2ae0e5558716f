package bert

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/bucket"
)

const (
	// batchTokens bounds the tokens that a batch takes through the network, and so the memory that a call takes.
	batchTokens = 1024
	// mostPaddingInRows is for a network whose attention works on the padding too.
	mostPaddingInRows = batchTokens / 8
	// deviceTokens bounds a batch on another device, padding included.
	deviceTokens = 8192
	// There a row's length is leastLength times a power of two, and the rows are a power of rowsGrowth or fill the batch.
	leastLength, rowsGrowth = 32, 8
)

// run returns what [Model.result] gives for each sequence, in their order.
func (m *Model) run(ctx context.Context, task string, sequences []sequence) ([][]float32, error) {
	waiting := slices.Clone(sequences)
	for i := range waiting {
		waiting[i].index = i
	}
	slices.SortStableFunc(waiting, func(a, b sequence) int { return len(b.ids) - len(a.ids) })
	results, done, total := make([][]float32, len(sequences)), 0, countTokens(sequences)
	runBatch := m.runBatch
	if m.shared != nil {
		runBatch = m.runShared
	}
	for len(waiting) > 0 {
		batch := m.nextBatch(waiting)
		if err := runBatch(ctx, task, batch, results); err != nil {
			return nil, err
		}
		waiting, done = waiting[len(batch):], done+countTokens(batch)
		if m.progress != nil {
			m.progress(done, total)
		}
	}
	return results, nil
}

// nextBatch takes some of the first sequences, which are the longest.
func (m *Model) nextBatch(sequences []sequence) []sequence {
	switch {
	case !m.onCPU:
		return sequences[:min(mostRows(m.roundedLength(sequences[:1])), len(sequences))]
	case m.config.needsRows:
		return nextBatch(sequences, batchTokens, mostPaddingInRows)
	}
	return nextBatch(sequences, batchTokens, batchTokens) // only the last states are padded
}

func nextBatch(sequences []sequence, mostTokens, mostPadding int) []sequence {
	tokens := len(sequences[0].ids)
	for n := 1; n < len(sequences); n++ {
		tokens += len(sequences[n].ids)
		if padding := (n+1)*len(sequences[0].ids) - tokens; tokens > mostTokens || padding > mostPadding {
			return sequences[:n]
		}
	}
	return sequences
}

// roundedLength returns the length of the rows for a device, which compiles for each shape.
func (m *Model) roundedLength(sequences []sequence) int {
	return min(bucket.Size(longest(sequences), leastLength, 2), m.MaxTokens())
}

func mostRows(length int) int { return max(deviceTokens/length, 1) }

// runBatch puts each sequence's result at its index.
func (m *Model) runBatch(ctx context.Context, task string, batch []sequence, results [][]float32) error {
	in, s := m.layOut(batch)
	x, err := m.encode.Call(ctx, in)
	if err != nil {
		return err
	}
	s.X, s.Skipped = x, m.skipped()
	result, err := m.finish.Call(ctx, finishing{s, task})
	defer tenon.Release(x, result)
	if err != nil {
		return err
	}
	values, err := tenon.Data[float32](result)
	if err != nil {
		return err
	}
	width := len(values) / result.Size(Batch)
	for i, s := range batch {
		results[s.index] = slices.Clip(values[i*width : (i+1)*width])
	}
	return nil
}

// layOut returns the encoder's input, and how its result is to be read.
func (m *Model) layOut(batch []sequence) (anyInput, states) {
	if !m.onCPU {
		length := m.roundedLength(batch)
		rows := min(bucket.Size(len(batch), 1, rowsGrowth), mostRows(length))
		filling := slices.Repeat(batch[len(batch)-1:], rows-len(batch)) // copies of the last text
		in := padded(slices.Concat(batch, filling), length)
		return anyInput{Padded: in}, states{Lengths: in.Lengths}
	}
	in := anyInput{Packed: pack(batch, m.config.needsRows, m.needsOnlyFirsts())}
	if m.needsOnlyFirsts() {
		batch = slices.Repeat([]sequence{{ids: []int32{0}}}, len(batch)) // a state for each text
	}
	return in, states{Rows: rowsOf(batch, longest(batch)), Lengths: lengthsOf(batch)}
}

// padded lays sequences out in rows of one length.
func padded(sequences []sequence, length int) Input {
	ids, types := make([]int32, len(sequences)*length), make([]int32, len(sequences)*length)
	for i, s := range sequences {
		copy(ids[i*length:], s.ids)
		copy(types[i*length:], s.types)
	}
	rows := func(values []int32) tenon.Tensor { return tenon.Wrap(values, len(sequences), length).Named(Batch, Seq) }
	in := Input{IDs: rows(ids), Lengths: lengthsOf(sequences)}
	if slices.ContainsFunc(sequences, func(s sequence) bool { return s.types != nil }) {
		in.TypeIDs = rows(types)
	}
	return in
}
