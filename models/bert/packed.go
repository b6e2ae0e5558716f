package bert

import (
	"context"
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// packedInput is a batch's tokens end to end, without padding. Unless the network needs
// more, each tensor is {seq}, so that the number of texts and their lengths are no part of any shape.
type packedInput struct {
	IDs, TypeIDs, Positions tenon.Tensor
	Lengths                 tenon.Tensor // of each text that has tokens, and then zeros

	TextLengths tenon.Tensor // {batch}, with either of the following
	Firsts      tenon.Tensor // where each text starts, if only those tokens' states are wanted
	// These are for a network that needs rows.
	Rows        tenon.Tensor // {batch, seq}: where each token of the rows is among the packed ones
	Coordinates tenon.Tensor // {seq, 2}: where each packed token is in the rows
}

// anyInput holds either form. They are traces of one function, so that its weights are packed only once.
type anyInput struct {
	Padded Input
	Packed *packedInput
}

func pack(sequences []sequence, needsRows, firstsOnly bool) *packedInput {
	sequences = slices.DeleteFunc(slices.Clone(sequences), func(s sequence) bool { return len(s.ids) == 0 })
	size := countTokens(sequences)
	ids, types, positions := make([]int32, size), make([]int32, size), make([]int32, size)
	lengths, coordinates := make([]int32, size), make([]int32, 0, 2*size)
	var firsts []int32
	next := 0
	for row, s := range sequences {
		copy(ids[next:], s.ids)
		copy(types[next:], s.types)
		for position := range int32(len(s.ids)) {
			positions[next+int(position)] = position
			coordinates = append(coordinates, int32(row), position)
		}
		lengths[row], firsts = int32(len(s.ids)), append(firsts, int32(next))
		next += len(s.ids)
	}
	vector := func(values []int32) tenon.Tensor { return tenon.Wrap(values).Named(Seq) }
	in := &packedInput{IDs: vector(ids), TypeIDs: vector(types), Positions: vector(positions), Lengths: vector(lengths)}
	if needsRows || firstsOnly {
		in.TextLengths = lengthsOf(sequences)
	}
	if firstsOnly {
		in.Firsts = vector(firsts)
	}
	if needsRows {
		in.Rows = rowsOf(sequences, longest(sequences))
		in.Coordinates = tenon.Wrap(coordinates, size, 2).Named(Seq, coordinate)
	}
	return in
}

// rowsOf returns where each token of rows of that length is among the packed ones. Padding has the first.
func rowsOf(sequences []sequence, length int) tenon.Tensor {
	places, next := make([]int32, len(sequences)*length), int32(0)
	for row, s := range sequences {
		for position := range s.ids {
			places[row*length+position] = next
			next++
		}
	}
	return tenon.Wrap(places, len(sequences), length).Named(Batch, Seq)
}

func lengthsOf(sequences []sequence) tenon.Tensor {
	lengths := make([]int32, len(sequences))
	for i, s := range sequences {
		lengths[i] = int32(len(s.ids))
	}
	return tenon.Wrap(lengths).Named(Batch)
}

func countTokens(sequences []sequence) (tokens int) {
	for _, s := range sequences {
		tokens += len(s.ids)
	}
	return tokens
}

func longest(sequences []sequence) (tokens int) {
	for _, s := range sequences {
		tokens = max(tokens, len(s.ids))
	}
	return tokens
}

// withoutPadding returns the rows of a batch. It returns false if packing them would save nothing,
// or if the values cannot be read, as in a trace. It leaves bad input for the padded network to report.
func (m *Model) withoutPadding(ctx context.Context, in Input) ([]sequence, bool) {
	if !m.onCPU || absent(in.Lengths) {
		return nil, false
	}
	hasTypes := !absent(in.TypeIDs)
	in = in.completed()
	lengths := integersOf(ctx, in.Lengths)
	if len(lengths) == 0 || in.IDs.Err() != nil || len(lengths) != in.IDs.Size(Batch) {
		return nil, false
	}
	seq, least, most := in.IDs.Size(Seq), int(slices.Min(lengths)), int(slices.Max(lengths))
	if least < 0 || least == seq || most == 0 || most > seq {
		return nil, false
	}
	ids, types := integersOf(ctx, in.IDs), make([]int32, len(lengths)*seq)
	if hasTypes {
		types = integersOf(ctx, in.TypeIDs.BroadcastTo(in.IDs.Shape()))
	}
	if ids == nil || types == nil {
		return nil, false
	}
	sequences := make([]sequence, len(lengths))
	for row, length := range lengths {
		sequences[row] = sequence{ids: ids[row*seq:][:length], types: types[row*seq:][:length]}
	}
	return sequences, true
}

// integersOf returns nil unless t has I32 or I64 values that can be read now, on the CPU.
func integersOf(ctx context.Context, t tenon.Tensor) []int32 {
	if t.DType() != tenon.I32 && t.DType() != tenon.I64 || t.Device() != tenon.DefaultDevice() {
		return nil
	}
	if tenon.Eval(ctx, t) != nil {
		return nil
	}
	if t.DType() == tenon.I32 {
		values, _ := tenon.Data[int32](t)
		return values
	}
	// A Cast would be compiled for each size. A value that does not fit stays out of every table's range.
	long, _ := tenon.Data[int64](t)
	var values []int32
	for _, value := range long {
		values = append(values, int32(min(max(value, math.MinInt32), math.MaxInt32)))
	}
	return values
}

// runsOnCPU reports whether the model may pack its batches. Another device would take long to compile for
// each number of tokens, and would work out the scores between different texts.
func (m *Model) runsOnCPU() bool {
	for _, weight := range pretrained.Slots(&m.network) {
		if weight.Device() != tenon.DefaultDevice() {
			return false
		}
	}
	return m.encode.Device() == tenon.DefaultDevice()
}
