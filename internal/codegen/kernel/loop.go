// Package kernel writes fused loops and microkernels, once, against the virtual vector machine.
//
// Each kernel has a description that says all that its code depends on, and that is its key in a cache.
package kernel

import (
	"cmp"
	"encoding/binary"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Description is what a kernel is generated from.
type Description interface {
	AppendKey(key []byte) []byte
	Write(m *vm.Machine) *vm.Builder
}

// Loop describes the kernel for a plan.Loop. It runs the axes from First on, and
// takes the length of First as an argument, so it serves any batch size.
type Loop struct {
	*plan.Loop
	First int

	// Pointers lists the accesses whose addresses are arguments: the loop's own, then those of indices.
	Pointers []*plan.Access
	// RowBytes is the scratch memory in which the kernel keeps values from one pass to the next.
	RowBytes int
	// Streamed is the access that is written with non-temporal stores, or nil. See CanStream.
	Streamed *plan.Access

	laneBytes, lanes int
	fields           vecmath.Fields // if not 0, narrow elements share lanes, and lanes counts those
	unroll           int
	tiled            bool // a bundle's parts lie along the last axis but one, so that loads can transpose
	shortRows        bool // see copiesShortRows
	facts            []facts
	passes           int
}

// The arguments of a Loop.
const (
	LoopSteps    = iota // the length of the first axis over Step
	LoopTail            // 1 to do that length's remainder as well
	LoopRow             // the address of RowBytes bytes
	LoopPointers        // an address for each of Pointers; for an iota, its value
)

// NewLoop describes the kernel that runs l's axes from first on, which must not be a reduced one.
func NewLoop(m *vm.Machine, l *plan.Loop, first int) *Loop {
	k := &Loop{Loop: l, First: first, laneBytes: 4, unroll: 4}
	for i := range l.Accesses {
		k.Pointers = append(k.Pointers, &l.Accesses[i])
	}
	for i := range l.Accesses {
		for _, term := range l.Accesses[i].Indirect {
			if !term.Index.Uniform() {
				k.Pointers = append(k.Pointers, term.Index)
			}
		}
	}
	for i, e := range l.Exprs {
		k.laneBytes = max(k.laneBytes, vecmath.LaneBytes(cmp.Or(e.Combine, e.Op), k.operandType(i), e.DType))
	}
	k.fields = k.chooseFields()
	k.lanes = m.VectorBytes / cmp.Or(int(k.fields), k.laneBytes)
	switch cost := l.Cost(); {
	case k.roundings() >= manyRoundings:
		k.unroll = 6
	case cost > longBody:
		k.unroll = 2
	case l.Across && cost <= 8:
		k.unroll = 8
	}
	for _, e := range l.Exprs {
		k.tiled = k.tiled || e.Op == ir.Param && k.transposes(&l.Accesses[e.Access])
	}
	k.shortRows = k.copiesShortRows()
	k.analyse()
	return k
}

// longBody is the cost past which a loop takes fewer vectors at once, for the sake of its registers and its size.
// An LSTM's gates stay below it: they are long chains that need the vectors in flight.
const longBody = 180

// manyRoundings marks the loops of a quantised model, which round after each operation. They are one long chain of
// dependent instructions with few live values, and wait less with more vectors in flight.
const manyRoundings = 3

func (k *Loop) roundings() (count int) {
	for _, e := range k.Exprs {
		if e.Op == ir.Round {
			count++
		}
	}
	return count
}

// operandType returns the type of an expression's last argument, or else its own.
func (k *Loop) operandType(expr int) dtype.DType {
	if args := k.Exprs[expr].Args; len(args) > 0 {
		return k.Exprs[args[len(args)-1]].DType
	}
	return k.Exprs[expr].DType
}

// transposes reports whether a is best read a few columns at a time.
func (k *Loop) transposes(a *plan.Access) bool {
	last := len(k.Dims) - 1
	return k.Reduced == 0 && k.First < last && k.Dims[last-1] >= vm.ColumnsPerLoad &&
		(k.Tiles || k.laneBytes == 4 && a.DType.Size() == 4) && a.Transposed(last-1, last)
}

// CanStream reports whether each vector that the kernel stores through a is aligned if the first is, and whether
// they fill whole cache lines in turn.
func (k *Loop) CanStream(m *vm.Machine, a *plan.Access) bool {
	axis, size := k.VectorAxis(), a.DType.Size()
	if !m.Streams || k.tiled || k.shortRows || len(a.Indirect) > 0 || a.Strides[axis] != 1 {
		return false
	}
	for other := k.First; other < len(k.Dims); other++ {
		if other != axis && a.Strides[other]*size%vm.CacheLine != 0 {
			return false
		}
	}
	const shortestRow = 4 * vm.CacheLine // a line that is left part full costs a read
	return k.Step(axis)*size%m.VectorBytes == 0 && k.Dims[axis]*size >= shortestRow
}

// Step returns how far one turn of the loop over an axis goes.
func (k *Loop) Step(axis int) int {
	switch {
	case k.tiled && axis == len(k.Dims)-1:
		return k.lanes
	case k.tiled && axis == len(k.Dims)-2:
		return vm.ColumnsPerLoad
	case k.shortRows && axis == len(k.Dims)-2:
		return shortRowsAtOnce
	case axis == k.VectorAxis():
		return k.lanes * k.unroll
	}
	return 1
}

// ElementBytes returns what one step of an access adds to its argument.
func ElementBytes(a *plan.Access) int {
	if a.Buffer == plan.NoBuffer {
		return 1
	}
	return a.DType.Size()
}

// AppendKey implements Description.
func (k *Loop) AppendKey(key []byte) []byte {
	key = ir.AppendInts(append(key, 'l', flags(k.tiled, k.shortRows)), k.Dims[k.First+1:])
	key = ir.AppendInts(key, []int{
		k.Dims[k.First] % k.Step(k.First), k.Reduced, k.VectorAxis() - k.First, k.unroll, len(k.Exprs), len(k.Stores),
	})
	for _, e := range k.Exprs {
		key = ir.AppendInts(append(key, byte(e.Op), byte(e.DType), byte(e.Combine)), e.Args)
		key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(e.Access)), e.Value.Bits)
		key = binary.AppendUvarint(key, e.Value.ImagBits)
	}
	for _, s := range k.Stores {
		key = ir.AppendInts(key, []int{s.Expr, s.Access})
	}
	key = ir.AppendInts(key, k.Prefetches)
	for _, a := range k.Pointers {
		key = ir.AppendInts(append(key, byte(a.DType), flags(a == k.Streamed)), a.Strides[k.First:])
		for _, term := range a.Indirect {
			if !term.Index.Uniform() {
				key = binary.AppendVarint(append(key, 1), int64(term.Scale))
			}
		}
		key = append(key, 0)
	}
	return key
}

// Write implements Description.
func (k *Loop) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, k.laneBytes, LoopPointers+len(k.Pointers))
	w := &loopWriter{Loop: k, b: b}
	w.keptAxes(k.First, w.outermostScope())
	return b
}
