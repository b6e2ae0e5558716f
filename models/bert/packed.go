package bert

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon"
)

// packedInput is a batch's tokens end to end, without its padding. Each tensor is {seq}, so the
// number of texts and their lengths are no part of any shape.
type packedInput struct {
	IDs, TypeIDs, Positions tenon.Tensor
	Lengths                 tenon.Tensor // of each text that has tokens, and then zeros
}

// anyInput holds either form. They are traces of one function, so that its weights are packed only once.
type anyInput struct {
	Padded Input
	Packed *packedInput
}

// packedStates is the states {seq, d} of packed tokens, and where each token of the padded batch is among them.
type packedStates struct{ X, Rows tenon.Tensor }

func (s packedStates) padded() tenon.Tensor { return s.X.Rename(Seq, place).Take(place, s.Rows) }

func (m *Model) encodeWithoutPadding(ctx context.Context, in packedInput, rows tenon.Tensor) (tenon.Tensor, error) {
	x, err := m.encode.Call(ctx, anyInput{Packed: &in})
	if err != nil {
		return x, err
	}
	defer tenon.Release(x)
	return m.unpack.Call(ctx, packedStates{x, rows})
}

// pack returns a batch without its padding, and the Rows that put it back. It returns false if that would save
// nothing or the values cannot be read, as in a trace. It leaves bad input for the padded network to report.
func pack(ctx context.Context, in Input) (packed packedInput, rows tenon.Tensor, ok bool) {
	if in.Lengths == (tenon.Tensor{}) {
		return packed, rows, false
	}
	hasTypes := in.TypeIDs != tenon.Tensor{}
	in = in.completed()
	lengths := integersOf(ctx, in.Lengths)
	if len(lengths) == 0 || in.IDs.Err() != nil || len(lengths) != in.IDs.Size(Batch) {
		return packed, rows, false
	}
	seq, tokens := in.IDs.Size(Seq), 0
	if slices.Min(lengths) < 0 || slices.Max(lengths) > int64(seq) {
		return packed, rows, false
	}
	for _, length := range lengths {
		tokens += int(length)
	}
	if tokens == 0 || tokens == len(lengths)*seq {
		return packed, rows, false
	}
	ids, types := integersOf(ctx, in.IDs), make([]int64, len(lengths)*seq)
	if hasTypes {
		types = integersOf(ctx, in.TypeIDs.BroadcastTo(in.IDs.Shape()))
	}
	if ids == nil || types == nil {
		return packed, rows, false
	}
	packed, rows = endToEnd(ids, types, lengths, tokens)
	return packed, rows, true
}

// endToEnd packs the rows of ids and types into size tokens.
func endToEnd(ids, types, lengths []int64, size int) (packed packedInput, rows tenon.Tensor) {
	seq := len(ids) / len(lengths)
	packedIDs, packedTypes := make([]int64, size), make([]int64, size)
	positions, counts, places := make([]int64, size), make([]int64, size), make([]int64, len(ids))
	next, texts := 0, 0
	for row, length := range lengths {
		for position := range int(length) {
			at := row*seq + position
			packedIDs[next], packedTypes[next] = ids[at], types[at]
			positions[next], places[at] = int64(position), int64(next)
			next++
		}
		if length > 0 {
			counts[texts] = length
			texts++
		}
	}
	vector := func(values []int64) tenon.Tensor { return tenon.Wrap(values).Named(Seq) }
	packed = packedInput{vector(packedIDs), vector(packedTypes), vector(positions), vector(counts)}
	return packed, tenon.Wrap(places, len(lengths), seq).Named(Batch, Seq)
}

// integersOf returns nil unless t has I32 or I64 values that can be read now, on the CPU.
func integersOf(ctx context.Context, t tenon.Tensor) []int64 {
	if t.DType() != tenon.I32 && t.DType() != tenon.I64 || t.Device() != tenon.DefaultDevice() {
		return nil
	}
	if tenon.Eval(ctx, t) != nil {
		return nil
	}
	if t.DType() == tenon.I64 {
		values, _ := tenon.Data[int64](t)
		return values
	}
	// A Cast would be compiled for each size.
	narrow, _ := tenon.Data[int32](t)
	var values []int64
	for _, value := range narrow {
		values = append(values, int64(value))
	}
	return values
}

// runsOnCPU reports whether the model may pack its batches. Another device would take long to compile for
// each number of tokens, and would work out the scores between different texts.
func (m *Model) runsOnCPU() bool {
	for _, weight := range slotsOf(&m.encoder) {
		if weight.Device() != tenon.DefaultDevice() {
			return false
		}
	}
	return m.encode.Device() == tenon.DefaultDevice()
}
