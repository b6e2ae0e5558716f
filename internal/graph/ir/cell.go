package ir

import (
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Cell is the part of a lazy tensor that changes, and that goroutines share: first its node's arguments,
// then its value in their place, and perhaps at last its end. Traced nodes and those of a Graph have none.
type Cell struct {
	node  Node
	state atomic.Pointer[state]

	computedBefore atomic.Bool
	donor          *Cell   // see NewDonation
	results        []*Node // of a tuple, by number; nil where no Result was built
}

// state is arguments, or a buffer, or the end of the tensor.
type state struct {
	args   []*Node
	buffer *memory.Buffer
	ended  *fault.Source
}

var noArgs = &state{}

// Cell returns the node's cell, or nil if it can have no value.
func (n *Node) Cell() *Cell { return n.cell }

// init returns the cell's node.
func (c *Cell) init(def *Def, first *state) *Node {
	c.node.Def = *def
	c.node.born = Moment(clock.Load())
	c.node.cell = c
	c.state.Store(first)
	return &c.node
}

// waitingFor returns the state with a copy of args, in one allocation if they are few.
func waitingFor(args []*Node) *state {
	const few = 3
	switch {
	case len(args) == 0:
		return noArgs
	case len(args) > few:
		return &state{args: copyOf(args)}
	}
	both := new(struct {
		state
		storage [few]*Node
	})
	copy(both.storage[:], args)
	both.args = both.storage[:len(args):len(args)]
	return &both.state
}

func newLazy(def *Def, args []*Node) *Node {
	c := new(Cell)
	if def.IsTuple() {
		c.results = make([]*Node, len(def.Results))
	}
	if def.Op == Result {
		args[0].cell.results[def.ResultNumber()] = &c.node
	}
	return c.init(def, waitingFor(args))
}

// NewData returns an evaluated node, which takes over the caller's hold on buffer.
func NewData(dt dtype.DType, dims []int, buffer *memory.Buffer) *Node {
	return new(Cell).init(&Def{Op: Data, DType: dt, Dims: dims}, &state{buffer: buffer})
}

// mostPinned is the size of a buffer so small that it may stay for as long as its node, even after End.
const mostPinned = 4 << 10

// newOutput is NewData, in one allocation if it can be.
func newOutput(dt dtype.DType, dims []int, buffer *memory.Buffer) *Node {
	if buffer.Remote != nil || len(buffer.Bytes) > mostPinned {
		return NewData(dt, dims, buffer)
	}
	both := new(struct {
		cell  Cell
		first state
	})
	both.first.buffer = buffer
	return both.cell.init(&Def{Op: Data, DType: dt, Dims: dims}, &both.first)
}

// Store makes buffer the value, and drops the arguments. It takes over the caller's hold.
func (c *Cell) Store(buffer *memory.Buffer) {
	old := c.state.Load()
	if old.buffer != nil || old.ended != nil || !c.settle(old, &state{buffer: buffer}) {
		buffer.Release()
	}
}

// End gives up the value. From then on the tensor, and whatever still needs it, fails.
func (c *Cell) End(by *fault.Source) { c.EndWith(NewEnding(by)) }

// Ending is the state of the cells that one line has ended. Keeping it spares each an allocation.
type Ending struct{ state *state }

// NewEnding returns what End would leave in a cell.
func NewEnding(by *fault.Source) Ending { return Ending{&state{ended: by}} }

// EndWith is End.
func (c *Cell) EndWith(ending Ending) {
	for old := c.state.Load(); old.ended == nil; old = c.state.Load() {
		if c.settle(old, ending.state) && old.buffer != nil {
			old.buffer.Release()
		}
	}
}

// Ended returns ErrDonated after End. The cell may be nil.
func (c *Cell) Ended() error {
	if c == nil {
		return nil
	}
	return c.state.Load().err()
}

func (s *state) err() error {
	if s.ended == nil {
		return nil
	}
	return fault.New(fault.ErrDonated, "a tensor that this needs was ended by %s at %v", s.ended.Op, s.ended.Line)
}

// Acquire returns the value with a hold for the caller, or else the arguments.
func (c *Cell) Acquire() (*memory.Buffer, []*Node, error) {
	for {
		s := c.state.Load()
		if s.buffer == nil {
			return nil, s.args, s.err()
		}
		// Retain fails only after End has replaced the state.
		if s.buffer.Retain() {
			return s.buffer, nil, nil
		}
	}
}

// pending reports whether the cell has neither a value nor an end.
func (c *Cell) pending() bool {
	s := c.state.Load()
	return s.buffer == nil && s.ended == nil
}

// MarkComputed notes that an evaluation worked the value out without storing it.
func (c *Cell) MarkComputed() { c.computedBefore.Store(true) }

// ComputedBefore reports whether MarkComputed was called.
func (c *Cell) ComputedBefore() bool { return c.computedBefore.Load() }

// NewDonation returns an alias of a lazy node that lets a call end them both and reuse their memory.
func NewDonation(donor *Node) *Node {
	n := Alias(donor)
	n.cell.donor = donor.cell
	return n
}

// IsDonation reports whether NewDonation made n.
func (n *Node) IsDonation() bool { return n.cell != nil && n.cell.donor != nil }

// EndDonation ends a donation and its donor, and leaves any other cell alone.
func (c *Cell) EndDonation() {
	if c.donor != nil {
		c.donor.End(c.node.Source)
		c.End(c.node.Source)
	}
}

// DonatedHolds returns how many holds on buffer EndDonation would give up.
func (c *Cell) DonatedHolds(buffer *memory.Buffer) (holds int) {
	for _, each := range []*Cell{c, c.donor} {
		if each.state.Load().buffer == buffer {
			holds++
		}
	}
	return holds
}
