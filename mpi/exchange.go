package mpi

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon"
)

// collective is one operation on a tree.
type collective struct {
	name string
	// prepare returns what to send for a leaf, and in which message.
	prepare func(t tenon.Tensor) (tenon.Tensor, number, error)
	// send returns one or more messages that are laid out as data is.
	send   func(data []byte, of number) ([][]byte, error)
	finish func(own tenon.Tensor, received []tenon.Tensor) tenon.Tensor
}

// parcel is a tree's values, in one message for each type of number: a model has many small tensors.
type parcel struct {
	messages [numbers][]byte
	places   []place
}

type place struct {
	message number
	start   int
	shape   tenon.Shape
}

// alignment lets a tensor use its part of a message with no copy, and keeps numbers whole.
const alignment = 64

func pack(ctx context.Context, leaves []tenon.Leaf, c collective) (*parcel, error) {
	p, outgoing := &parcel{places: make([]place, len(leaves))}, make([]tenon.Tensor, len(leaves))
	var lengths [numbers]int
	for i, leaf := range leaves {
		if err := leaf.Tensor.Err(); err != nil {
			return nil, err
		}
		t, message, err := c.prepare(leaf.Tensor)
		if err != nil {
			return nil, fmt.Errorf("tensor %q: %w", leaf.Path, err)
		}
		outgoing[i], p.places[i] = t, place{message, lengths[message], t.Shape()}
		lengths[message] += (t.Shape().Bytes() + alignment - 1) / alignment * alignment
	}
	if err := tenon.Eval(ctx, outgoing); err != nil {
		return nil, err
	}
	for message, length := range lengths {
		p.messages[message] = make([]byte, length)
	}
	for i, at := range p.places {
		data, err := tenon.Bytes(outgoing[i])
		if err != nil {
			return nil, err
		}
		copy(p.messages[at.message][at.start:], data)
	}
	return p, nil
}

func exchange[T any](ctx context.Context, w *World, tree T, c collective) (result T, err error) {
	leaves, err := tenon.Leaves(tree)
	received, err := w.exchange(ctx, leaves, err, c)
	if err == nil {
		result, err = tenon.Map(tree, func(own tenon.Tensor) tenon.Tensor {
			parts := received[0]
			received = received[1:]
			return c.finish(own, parts)
		})
	}
	if err == nil {
		// The other ranks have their results, so this one must not fall behind them.
		err = tenon.Eval(context.WithoutCancel(ctx), result)
	}
	if err != nil {
		return tree, fmt.Errorf("mpi: %s: %w", c.name, err)
	}
	return result, nil
}

// exchange returns what came for each leaf. A rank that has a failure still comes to tell the others.
func (w *World) exchange(
	ctx context.Context, leaves []tenon.Leaf, failure error, c collective,
) ([][]tenon.Tensor, error) {
	if w == nil {
		return nil, errClosed
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.link == nil || w.ended != nil {
		return nil, cmp.Or(w.ended, errClosed)
	}
	p, err := pack(ctx, leaves, c)
	if err := w.agree(cmp.Or(ctx, context.Background()), describe(c.name, leaves), cmp.Or(failure, err)); err != nil {
		return nil, err
	}
	var answers [numbers][][]byte
	for of, message := range p.messages {
		answers[of], err = c.send(message, number(of))
		if err != nil {
			w.ended, w.abandoned = err, true
			return nil, err
		}
	}
	received := make([][]tenon.Tensor, len(leaves))
	for i, at := range p.places {
		for _, message := range answers[at.message] {
			data := slices.Clip(message[at.start:][:at.shape.Bytes()])
			received[i] = append(received[i], tenon.FromBytes(data, at.shape, nil))
		}
	}
	return received, nil
}
