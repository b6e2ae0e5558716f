package ir

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// NewData returns an evaluated node, which takes over the caller's hold on buffer.
func NewData(dt dtype.DType, dims []int, buffer *memory.Buffer) *Node {
	n := &Node{Def: Def{Op: Data, DType: dt, Dims: dims}, born: Moment(clock.Load())}
	n.state.Store(&state{buffer: buffer})
	return n
}

// newResult is NewData in one allocation, if the buffer is so small that it may stay for as long as the node.
func newResult(dt dtype.DType, dims []int, buffer *memory.Buffer) *Node {
	const mostPinned = 4 << 10
	if buffer.Remote != nil || len(buffer.Bytes) > mostPinned {
		return NewData(dt, dims, buffer)
	}
	both := new(struct {
		node  Node
		first state
	})
	both.node.Op, both.node.DType, both.node.Dims, both.first.buffer = Data, dt, dims, buffer
	both.node.born = Moment(clock.Load())
	both.node.state.Store(&both.first)
	return &both.node
}

// Store makes buffer the node's result and drops its arguments. It takes over the caller's hold.
func (n *Node) Store(buffer *memory.Buffer) {
	old := n.state.Load()
	if old.buffer != nil || old.ended != nil || !n.settle(old, &state{buffer: buffer}) {
		buffer.Release()
	}
}

// End gives up the node's result. From then on it, and whatever still needs it, fails.
func (n *Node) End(by *fault.Source) {
	for old := n.state.Load(); old.ended == nil; old = n.state.Load() {
		if n.settle(old, &state{ended: by}) && old.buffer != nil {
			old.buffer.Release()
		}
	}
}

// Ended returns ErrDonated after End.
func (n *Node) Ended() error { return n.state.Load().err() }

func (s *state) err() error {
	if s.ended == nil {
		return nil
	}
	return fault.New(fault.ErrDonated, "a tensor that this needs was ended by %s at %v", s.ended.Op, s.ended.Line)
}

// Acquire returns the node's result with a hold for the caller, or else its arguments.
func (n *Node) Acquire() (*memory.Buffer, []*Node, error) {
	for {
		s := n.state.Load()
		if s.buffer == nil {
			return nil, s.args, s.err()
		}
		// Retain fails only after End has replaced the state.
		if s.buffer.Retain() {
			return s.buffer, nil, nil
		}
	}
}

// MarkComputed notes that an evaluation worked the node out without storing it.
func (n *Node) MarkComputed() { n.reused.Store(true) }

// MarkDrawn notes that random numbers were drawn with the node as the generator's state.
func (n *Node) MarkDrawn() { n.drawn.Store(true) }

// Drawn reports whether MarkDrawn was called.
func (n *Node) Drawn() bool { return n.drawn.Load() }

// ComputedBefore reports whether MarkComputed was called.
func (n *Node) ComputedBefore() bool { return n.reused.Load() }
