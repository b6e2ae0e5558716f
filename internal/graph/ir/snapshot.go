package ir

import (
	"encoding/binary"

	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Snapshot is the unevaluated part of some nodes at one moment, which other
// goroutines' evaluations cannot change.
type Snapshot struct {
	Entries []Entry // each after its arguments
	Outputs []int
}

// Entry is one node of a snapshot: evaluated, with a hold on its buffer, or waiting for its arguments.
type Entry struct {
	*Node
	Buffer *memory.Buffer
	Inputs []int
}

// Capture walks from roots down to evaluated nodes. The caller must Close the snapshot.
func Capture(roots []*Node) (*Snapshot, error) { return CaptureAbout(roots, 0) }

// CaptureAbout is Capture for a caller that expects about so many entries.
func CaptureAbout(roots []*Node, expected int) (*Snapshot, error) {
	type visit struct {
		node   *Node
		args   []*Node
		inputs []int
	}
	s := &Snapshot{Entries: make([]Entry, 0, expected)}
	positions := make(map[*Node]int, max(expected, 8))
	stack := []visit{{args: roots}}
	for {
		top := &stack[len(stack)-1]
		if len(top.inputs) == len(top.args) {
			if top.node == nil {
				s.Outputs = top.inputs
				return s, nil
			}
			positions[top.node] = len(s.Entries)
			s.Entries = append(s.Entries, Entry{Node: top.node, Inputs: top.inputs})
			stack = stack[:len(stack)-1]
			continue
		}
		next := top.args[len(top.inputs)]
		if position, seen := positions[next]; seen {
			top.inputs = append(top.inputs, position)
			continue
		}
		buffer, args, err := acquire(next)
		switch {
		case err != nil:
			s.Close()
			return nil, err
		case buffer != nil:
			positions[next] = len(s.Entries)
			s.Entries = append(s.Entries, Entry{Node: next, Buffer: buffer})
		default:
			stack = append(stack, visit{next, args, make([]int, 0, len(args))})
		}
	}
}

func acquire(n *Node) (*memory.Buffer, []*Node, error) {
	if n.cell == nil {
		return nil, n.args, nil
	}
	return n.cell.Acquire()
}

// AllResults returns the positions of the results that have no values yet, of the lazy tuples at the given positions.
// It adds those that the snapshot lacks.
func (s *Snapshot) AllResults(tuples []int) (positions []int) {
	if len(tuples) == 0 {
		return nil
	}
	known := map[*Node]int{}
	for i, entry := range s.Entries {
		if entry.Op == Result {
			known[entry.Node] = i
		}
	}
	for _, tuple := range tuples {
		for _, result := range s.Entries[tuple].cell.results {
			if result == nil || !result.cell.pending() {
				continue
			}
			position, ok := known[result]
			if !ok {
				position = len(s.Entries)
				s.Entries = append(s.Entries, Entry{Node: result, Inputs: []int{tuple}})
			}
			positions = append(positions, position)
		}
	}
	return positions
}

// Close lets go of the snapshot's buffers.
func (s *Snapshot) Close() {
	for _, entry := range s.Entries {
		if entry.Buffer != nil {
			entry.Buffer.Release()
		}
	}
}

// IsArgument reports whether a lazy plan takes the entry as an input.
func (e *Entry) IsArgument() bool { return e.Buffer != nil || e.Op == Scalar }

// AppendKey appends bytes that are equal for snapshots that differ only in their arguments' values.
func (s *Snapshot) AppendKey(key []byte) []byte {
	key = binary.AppendUvarint(key, uint64(len(s.Entries)))
	for i := range s.Entries {
		switch entry := &s.Entries[i]; {
		case entry.Buffer != nil:
			key = AppendInts(append(key, byte(Data), byte(entry.DType)), entry.Dims)
		case entry.Op == Scalar:
			key = AppendInts(append(key, byte(Scalar), byte(entry.DType)), entry.Dims)
		default:
			key = AppendInts(entry.AppendKey(key), entry.Inputs)
		}
	}
	return AppendInts(key, s.Outputs)
}
