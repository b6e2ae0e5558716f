package kernel

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Recurrence describes the kernel that runs iterations of a small loop, with its carry in registers.
type Recurrence struct{ *plan.Recurrence }

// The arguments of a Recurrence.
const (
	RecurrenceCount    = iota // the address of an I32: the most iterations, at least 1, and afterwards those not run
	RecurrenceScratch         // the address of ScratchBytes bytes
	RecurrencePointers        // the address of each operand, and then of each stacked output, for the first iteration
)

// slotBytes returns the scratch memory in which a node can be stored as whole vectors.
func (k Recurrence) slotBytes(m *vm.Machine, n *ir.Node) int {
	if n.Count() > k.Cost*m.VectorBytes/k.LaneBytes {
		return m.VectorBytes // each vector that is computed has a cost, so this is a constant or is never stored
	}
	return (n.Bytes()/m.VectorBytes + 1) * m.VectorBytes
}

// ScratchBytes returns the memory in which the kernel keeps values that it reads out of order.
func (k Recurrence) ScratchBytes(m *vm.Machine) (bytes int) {
	for _, n := range k.Nodes {
		bytes += k.slotBytes(m, n)
	}
	return bytes
}

// AppendKey implements Description.
func (k Recurrence) AppendKey(key []byte) []byte {
	appendIDs := func(nodes []*ir.Node) {
		ids := make([]int, len(nodes))
		for i, n := range nodes {
			ids[i] = n.ID
		}
		key = ir.AppendInts(key, ids)
	}
	key = append(key, 'R', flags(k.Reverse))
	key = ir.AppendInts(key, []int{k.Operands, k.Sliced, len(k.InMemory), len(k.Nodes)})
	for _, n := range k.Nodes {
		key = n.AppendKey(key)
		appendIDs(n.Args())
	}
	appendIDs(k.Outputs)
	return key
}

// recurrenceWriter writes one iteration. A value is a vector for each part of its elements, in
// row-major order, and is computed where it is first needed. A single element fills all lanes.
type recurrenceWriter struct {
	Recurrence
	b        *vm.Builder
	pointers []vm.Scalar
	users    []int // by node

	parts   map[nodePart]vm.Value
	held    []bool // by node: it has all its parts, and must not be read from its arguments again
	slots   map[*ir.Node]vm.Address
	scratch vm.Address // the next free place
	indices map[vm.Address]vm.Scalar
	bases   map[vm.Address]vm.Scalar
	bad     vm.Value // the lanes in which a check has failed
}

type nodePart struct{ node, part int }

// Write implements Description.
func (k Recurrence) Write(m *vm.Machine) *vm.Builder {
	count := k.Operands + len(k.Stacked())
	b := vm.NewBuilder(m, k.LaneBytes, RecurrencePointers+count)
	w := &recurrenceWriter{
		Recurrence: k, b: b, users: make([]int, len(k.Nodes)), held: make([]bool, len(k.Nodes)),
		parts: map[nodePart]vm.Value{}, slots: map[*ir.Node]vm.Address{},
		indices: map[vm.Address]vm.Scalar{}, bases: map[vm.Address]vm.Scalar{},
		scratch: vm.At(b.Argument(RecurrenceScratch), 0),
	}
	for i := range count {
		pointer := b.Argument(RecurrencePointers + i)
		if i >= k.Operands || k.isSliced(i) {
			pointer = b.Copy(pointer)
		}
		w.pointers = append(w.pointers, pointer)
	}
	for _, n := range k.Nodes {
		for _, arg := range n.Args() {
			w.users[arg.ID]++
		}
	}
	for _, n := range k.Outputs {
		w.users[n.ID]++
	}
	carries := w.loadCarries()
	counter := vm.At(b.Argument(RecurrenceCount), 0)
	left := b.Broadcast(dtype.I32, counter).Variable(1)
	always := b.Bits(dtype.Bool, 1)
	if len(k.Checks()) == 0 && k.Test().Op == ir.Const && k.Test().Value.Bits != 0 {
		always.While(func(vm.Value) vm.Value { return w.iterate(carries, left) })
	} else {
		always.While(func(vm.Value) vm.Value {
			goesOn := b.Bits(dtype.Bool, 0).Variable(1)
			w.check().While(func(vm.Value) vm.Value { // at most once
				goesOn.Set(w.iterate(carries, left))
				return b.Bits(dtype.Bool, 0)
			})
			return goesOn
		})
	}
	b.Store(dtype.I32, counter, 1, left)
	for i, parts := range carries {
		for part, v := range parts {
			w.storePart(k.Outputs[i], vm.At(w.pointers[i], 0), part, v)
		}
	}
	return b
}

func (k Recurrence) isSliced(operand int) bool {
	return operand >= len(k.InMemory) && operand < len(k.InMemory)+k.Sliced
}

// loadCarries returns the variables of each carry that is not in memory.
func (w *recurrenceWriter) loadCarries() [][]vm.Value {
	carries := make([][]vm.Value, len(w.InMemory))
	for i, n := range w.Outputs[:len(carries)] {
		for part := 0; part < w.partsOf(n) && !w.InMemory[i]; part++ {
			v := w.loadLanes(n.DType, w.lanesOf(n, part), func(lane int) vm.Address {
				return vm.At(w.pointers[i], (part*w.b.Lanes+lane)*n.DType.Size())
			})
			carries[i] = append(carries[i], v.Variable(1))
		}
	}
	for _, n := range w.Nodes {
		if n.Op == ir.Param && n.ParamIndex() < len(carries) && carries[n.ParamIndex()] != nil {
			w.held[n.ID] = true
			for part, v := range carries[n.ParamIndex()] {
				w.parts[nodePart{n.ID, part}] = v
			}
		}
	}
	return carries
}

// check returns the mask that has every lane set if the iteration may run, and none otherwise.
func (w *recurrenceWriter) check() vm.Value {
	w.bad = w.b.Bits(dtype.Bool, 0)
	goesOn, spread := w.part(w.Test(), 0), false
	for _, n := range w.Checks() {
		for part := range w.partsOf(n) {
			w.part(n, part)
		}
		spread = spread || n.Count() > 1
	}
	if spread {
		w.bad = w.bad.Fold(vm.Value.Or)
	}
	return goesOn.And(w.bad.Not())
}

// refuse notes the lanes of one part of n in which it fails.
func (w *recurrenceWriter) refuse(n *ir.Node, part int, failing vm.Value) {
	if lanes := w.lanesOf(n, part); n.Count() > 1 && lanes < w.b.Lanes {
		failing = failing.And(failing.FirstLanes(lanes))
	}
	w.bad = w.bad.Or(failing)
}

// iterate writes all of an iteration that follows its checks, and returns whether another is wanted.
func (w *recurrenceWriter) iterate(carries [][]vm.Value, left vm.Value) vm.Value {
	for _, n := range w.Nodes {
		if n.Op == ir.Scatter {
			w.scatter(n)
		}
	}
	for i, n := range w.Stacked() {
		for part := range w.partsOf(n) {
			w.storePart(n, vm.At(w.pointers[w.Operands+i], 0), part, w.part(n, part))
		}
	}
	variables := lists.Concat(carries...)
	var next []vm.Value
	for i, parts := range carries {
		for part := range parts {
			// A copy, since the value may lie in the register of a carry that is set first.
			next = append(next, w.part(w.Outputs[i], part).Variable(1))
		}
	}
	for i, variable := range variables {
		variable.Set(next[i])
	}
	w.advance()
	left.Update(vm.Sub, left, left.Const(1))
	return left.Const(0).Less(left)
}

// advance moves the pointers on to the next slices.
func (w *recurrenceWriter) advance() {
	direction := 1
	if w.Reverse {
		direction = -1
	}
	for _, n := range w.Nodes {
		if n.Op == ir.Param && w.isSliced(n.ParamIndex()) {
			w.b.Advance(w.pointers[n.ParamIndex()], direction*n.Bytes())
		}
	}
	for i, n := range w.Stacked() {
		w.b.Advance(w.pointers[w.Operands+i], direction*n.Bytes())
	}
}

// scatter updates a carry where it lies: a vector at a time where the places follow each other, and else in turn.
func (w *recurrenceWriter) scatter(n *ir.Node) {
	for _, read := range w.ReadsBefore(n) {
		for part := range w.partsOf(read) {
			w.part(read, part)
		}
		w.held[read.ID] = true
	}
	updates := n.Arg(1)
	combine := func(at vm.Address, lanes int, update vm.Value) {
		if !n.Bodies[0].Overwrites() {
			update = w.combine(n.Bodies[0], w.b.Load(n.DType, at, lanes), update)
		}
		w.b.Store(n.DType, at, lanes, update)
	}
	for part := range w.partsOf(updates) {
		first, places := part*w.b.Lanes, make([]vm.Address, w.lanesOf(updates, part))
		for lane := range places {
			places[lane] = w.indexed(n, updates.Dims, n.Args()[2:], first+lane)
		}
		if areApart(places, n.DType.Size()) {
			combine(places[0], len(places), w.part(updates, part))
			continue
		}
		for lane, at := range places {
			combine(at, 1, w.b.Broadcast(n.DType, w.address(updates, first+lane)))
		}
	}
	clear(w.indices) // some may have been read from the carry
}

// combine applies a combining function.
func (w *recurrenceWriter) combine(f *ir.Func, old, update vm.Value) vm.Value {
	values := []vm.Value{old, update}
	for _, n := range f.Nodes[len(values):] {
		if n.Op == ir.Const {
			values = append(values, vecmath.Constant(w.b, n.DType, n.Value))
			continue
		}
		var args []vm.Value
		for _, arg := range n.Args() {
			args = append(args, values[arg.ID])
		}
		values = append(values, vecmath.Apply(n.Op, n.Arg(len(args)-1).DType, n.DType, args...))
	}
	return values[f.Outputs[0].ID]
}
