package kernel

import (
	"math/bits"

	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// shortRowsAtOnce is how many rows one turn of a copy of short rows takes.
const shortRowsAtOnce = 8

// copiesShortRows reports whether the loop only copies rows that fit in a piece of a vector, such as pixels.
func (k *Loop) copiesShortRows() bool {
	last := len(k.Dims) - 1
	if !k.Tiles || len(k.Exprs) > 1 || k.Exprs[0].Op != ir.Param || len(k.Stores) > 1 || k.First == last {
		return false
	}
	from, to := &k.Accesses[k.Exprs[0].Access], &k.Accesses[k.Stores[0].Access]
	return from.Strides[last] == 1 && to.Strides[last] == 1 && !from.Gathers() &&
		k.Dims[last]*from.DType.Size() <= vm.PieceBytes
}

// copyShortRows moves a power of two of bytes for each row, which takes one instruction. It reads past a row
// only as far as the end of another, and writes past one only into the next.
func (w *loopWriter) copyShortRows(s *scope) {
	last, source, target := len(w.Dims)-1, w.Exprs[0].Access, w.Stores[0].Access
	size := w.Accesses[source].DType.Size()
	exact := w.Dims[last] * size
	padded := 1 << bits.Len(uint(exact-1))
	fromStep, toStep := w.Accesses[source].Strides[last-1]*size, w.Accesses[target].Strides[last-1]*size
	for row := range s.rows {
		read, written, hasNext := exact, exact, row < s.rows-1
		if fromStep >= exact && hasNext || -fromStep >= exact && row > 0 {
			read = padded
		}
		if toStep == exact && hasNext {
			written = padded
		}
		x := w.b.LoadBytes(vm.At(s.pointers[source], row*fromStep), read)
		w.b.StoreBytes(vm.At(s.pointers[target], row*toStep), written, x)
	}
}
