package nn

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/tenon-ml/tenon"
)

// A Batcher says how [Batches] cuts up examples, and how far it has come. Save it with a checkpoint,
// and a resumed run gets the batches that were still to come. Keep it out of a compiled function's
// argument, where each new Position would be traced again.
type Batcher struct {
	Size     int    // the number of examples in a batch
	Seed     uint64 // with Epoch, it alone decides the order
	DropLast bool   // leave out the examples that do not fill a batch
	InOrder  bool   // do not shuffle, as for evaluation

	Epoch    int // how many passes over the examples are complete
	Position int // how many examples of this pass have been given
	Examples int // how many there are, once a pass has begun
}

// Batches yields the batches that are left in b's epoch. Each is a tree like data (see [tenon.Leaves]), whose
// tensors all have an example at each position of the axis over. b moves on before a batch is yielded, and to the
// next epoch with the last one. An error is yielded once, and ends the loop.
func Batches[T any](ctx context.Context, b *Batcher, data T, over tenon.Axis) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		order, err := b.remaining(ctx, data, over)
		for len(order) > 0 {
			picked := order[0]
			var batch T
			if batch, err = takeExamples(ctx, data, over, picked); err != nil {
				break
			}
			order, b.Position = order[1:], b.Position+len(picked)
			if len(order) == 0 {
				b.Epoch, b.Position = b.Epoch+1, 0
			}
			if !yield(batch, nil) {
				return
			}
		}
		if err != nil {
			var none T
			yield(none, fmt.Errorf("Batches: %w", err))
		}
	}
}

// remaining returns the positions of the examples in each batch that this epoch has yet to give.
func (b *Batcher) remaining(ctx context.Context, data any, over tenon.Axis) ([][]int, error) {
	if b == nil {
		return nil, fmt.Errorf("the Batcher is nil: %w", tenon.ErrValue)
	}
	count, err := countExamples(data, over)
	switch {
	case err != nil:
		return nil, err
	case b.Position != 0 && b.Examples != count:
		return nil, fmt.Errorf("the epoch began with %d examples, not %d: %w", b.Examples, count, tenon.ErrValue)
	case b.Size < 1 || b.Position < 0 || b.Position >= count || b.DropLast && count-b.Position < b.Size:
		return nil, fmt.Errorf("cannot take a batch of %d from position %d of %d examples: %w",
			b.Size, b.Position, count, tenon.ErrValue)
	}
	positions := tenon.Iota(tenon.NewShape(tenon.I64, count), 0)
	if !b.InOrder {
		positions, _ = tenon.NewRNG128(tenon.Philox, uint64(b.Epoch), b.Seed).Permutation(count)
	}
	if err := tenon.Eval(ctx, data); err != nil { // or every batch would compute it again
		return nil, err
	}
	order, err := tenon.DataContext[int](ctx, positions)
	if err != nil {
		return nil, err
	}
	b.Examples, order = count, order[b.Position:]
	if b.DropLast {
		order = order[:len(order)-len(order)%b.Size]
	}
	return slices.Collect(slices.Chunk(order, b.Size)), nil
}

func countExamples(data any, over tenon.Axis) (count int, err error) {
	leaves, err := tenon.Leaves(data)
	if err != nil {
		return 0, err
	}
	if len(leaves) == 0 {
		return 0, fmt.Errorf("a %T holds no tensors: %w", data, tenon.ErrTree)
	}
	for i, leaf := range leaves {
		if err := leaf.Tensor.Err(); err != nil {
			return 0, err
		}
		s := leaf.Tensor.Shape()
		if _, ok := s.Lookup(over); !ok {
			return 0, fmt.Errorf("there is no axis %v in %s %v: %w", over, leaf.Path, s, tenon.ErrShape)
		}
		if i > 0 && s.Size(over) != count {
			return 0, fmt.Errorf("%s has %d examples, but %s has %d: %w",
				leaves[0].Path, count, leaf.Path, s.Size(over), tenon.ErrShape)
		}
		count = s.Size(over)
	}
	return count, nil
}

func takeExamples[T any](ctx context.Context, data T, over tenon.Axis, positions []int) (T, error) {
	indices := tenon.FromSlice(positions)
	batch, err := tenon.Map(data, func(t tenon.Tensor) tenon.Tensor {
		return t.Take(over, indices.Named(t.Shape().Name(over)))
	})
	if err != nil {
		return batch, err
	}
	return batch, tenon.Eval(ctx, batch)
}
