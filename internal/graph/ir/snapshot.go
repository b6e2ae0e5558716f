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
	Key     []byte // storage for the caller of AppendKey

	// Recapture keeps these for their storage.
	positions map[*Node]int // of Entries, if there are more than mostSearched
	stack     []visit
	numbers   []int // what Inputs and Outputs are cut from
	scalars   [][16]byte
}

// visit is a node that waits for the positions of its arguments.
type visit struct {
	node   *Node
	args   []*Node
	inputs []int
}

const (
	mostSearched = 24   // entries, up to which searching them is quicker than a map
	mostReused   = 1024 // entries, past which clearing the storage would slow down smaller snapshots
)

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
	s := &Snapshot{Entries: make([]Entry, 0, expected)}
	if expected > mostSearched {
		s.positions = make(map[*Node]int, expected)
	}
	if err := s.Recapture(roots); err != nil {
		return nil, err
	}
	return s, nil
}

// Recapture is Capture into a snapshot that is new, or has been Reset.
func (s *Snapshot) Recapture(roots []*Node) error {
	s.Outputs = s.cut(len(roots))
	for _, root := range roots {
		position, err := s.walk(root)
		if err != nil {
			s.Close()
			return err
		}
		s.Outputs = append(s.Outputs, position)
	}
	return nil
}

// Reset lets go of a closed snapshot's nodes, and keeps its storage.
func (s *Snapshot) Reset() {
	if len(s.Entries) > mostReused {
		*s = Snapshot{}
	}
	if len(s.Entries) > mostSearched {
		clear(s.positions)
	}
	clear(s.Entries)
	clear(s.stack)
	s.Entries, s.Outputs = s.Entries[:0], nil
	s.stack, s.numbers, s.scalars = s.stack[:0], s.numbers[:0], s.scalars[:0]
}

// walk adds next and what it needs, and returns its position.
func (s *Snapshot) walk(next *Node) (int, error) {
	for {
		position := s.find(next)
		if position < 0 {
			buffer, args, err := acquire(next)
			if err != nil {
				return 0, err
			}
			if len(args) > 0 {
				s.stack = append(s.stack, visit{next, args, s.cut(len(args))})
				next = args[0]
				continue
			}
			position = s.add(Entry{Node: next, Buffer: buffer})
		}
		for next = nil; next == nil; {
			if len(s.stack) == 0 {
				return position, nil
			}
			top := &s.stack[len(s.stack)-1]
			top.inputs = append(top.inputs, position)
			if len(top.inputs) < len(top.args) {
				next = top.args[len(top.inputs)]
				continue
			}
			position = s.add(Entry{Node: top.node, Inputs: top.inputs})
			*top = visit{}
			s.stack = s.stack[:len(s.stack)-1]
		}
	}
}

// find returns the position of n, or -1.
func (s *Snapshot) find(n *Node) int {
	if len(s.Entries) > mostSearched {
		if position, ok := s.positions[n]; ok {
			return position
		}
		return -1
	}
	for i := range s.Entries {
		if s.Entries[i].Node == n {
			return i
		}
	}
	return -1
}

func (s *Snapshot) add(entry Entry) (position int) {
	s.Entries = append(s.Entries, entry)
	if len(s.Entries) > mostSearched {
		if s.positions == nil {
			s.positions = map[*Node]int{}
		}
		for i := len(s.positions); i < len(s.Entries); i++ {
			s.positions[s.Entries[i].Node] = i
		}
	}
	return len(s.Entries) - 1
}

// cut returns an empty list with room for so many numbers.
func (s *Snapshot) cut(room int) []int {
	if cap(s.numbers)-len(s.numbers) < room {
		s.numbers = make([]int, 0, 2*cap(s.numbers)+room)
	}
	start := len(s.numbers)
	s.numbers = s.numbers[:start+room]
	return s.numbers[start : start : start+room]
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

// BytesOf returns the value of an entry that IsArgument. It lasts until Close.
func (s *Snapshot) BytesOf(e *Entry) []byte {
	if e.Buffer != nil {
		return e.Buffer.Bytes
	}
	s.scalars = append(s.scalars, e.Value.Stored(e.DType))
	return s.scalars[len(s.scalars)-1][:e.DType.Size()]
}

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
