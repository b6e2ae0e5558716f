package kernel

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Substitution describes the kernel that solves a small triangular system in place, with a right-hand side in each
// lane. Its arguments are the address of the triangle and that of the panel, which has a vector for each row.
type Substitution struct {
	ir.Triangle
	DType              dtype.DType
	Side               int
	RowStep, EntryStep int // of the triangle, in elements
}

// AppendKey implements Description.
func (k Substitution) AppendKey(key []byte) []byte {
	numbers := []int{int(k.DType), int(flags(k.Upper, k.Unit)), k.Side, k.RowStep, k.EntryStep}
	return ir.AppendInts(append(key, "substitution"...), numbers)
}

// Write implements Description.
func (k Substitution) Write(m *vm.Machine) *vm.Builder {
	const rowsAtOnce = 8 // enough sums to hide their latency, in the fewest registers that a machine has
	size := k.DType.Size()
	b, lanes := vm.NewBuilder(m, size, 2), m.VectorBytes/size
	triangle, panel := b.Argument(0), b.Argument(1)
	// Rows are numbered in the order in which they are solved.
	place := func(i int) int {
		if k.Upper {
			return k.Side - 1 - i
		}
		return i
	}
	row := func(i int) vm.Address { return vm.At(panel, place(i)*m.VectorBytes) }
	entry := func(i, j int) vm.Value {
		return b.Broadcast(k.DType, vm.At(triangle, (place(i)*k.RowStep+place(j)*k.EntryStep)*size))
	}
	for first := 0; first < k.Side; first += rowsAtOnce {
		rests := make([]vm.Value, min(rowsAtOnce, k.Side-first))
		for i := range rests {
			rests[i] = b.Load(k.DType, row(first+i), lanes)
		}
		for j := range first + len(rests) {
			var solved vm.Value
			if j < first {
				solved = b.Load(k.DType, row(j), lanes)
			} else {
				solved = rests[j-first]
				if !k.Unit {
					solved = solved.Div(entry(j, j))
				}
				b.Store(k.DType, row(j), lanes, solved)
			}
			for i := max(j+1-first, 0); i < len(rests); i++ {
				rests[i] = entry(first+i, j).Apply(vm.NegMulAdd, solved, rests[i])
			}
		}
	}
	return b
}
