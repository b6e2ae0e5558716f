package attention

import (
	"iter"
	"unsafe"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

const keyRunBytes = int(unsafe.Sizeof(kernel.KeyRun{}))

// keyStride returns the stride of K or V from one key to the next, within a page if there are pages.
func keyStride(o *plan.Operand) int { return o.Strides[len(o.Strides)-2] }

// keyRun is some keys that lie evenly spaced, and the address of the first.
type keyRun struct {
	keySpan
	address uint64
}

// runs yields where some keys lie in K or V: all together, or a page at a time.
func (a *attention) runs(w *gen.Workspace, o *plan.Operand, batch int, keys keySpan) iter.Seq[keyRun] {
	return func(yield func(keyRun) bool) {
		if a.Pages == nil {
			yield(keyRun{keys, a.at(w, &o.Access, batch, keys.from, 0)})
			return
		}
		table, pool := a.Row(w.Frame.Buffers, a.Pages, batch), a.at(w, &o.Access, batch, 0, 0)
		pageStride, size := o.Strides[len(a.Batches)], o.DType.Size()
		entry, slot := keys.from/a.PageSize, keys.from%a.PageSize
		for key := keys.from; key < keys.to; entry++ {
			end := min(key+a.PageSize-slot, keys.to)
			offset := int(table.At(entry))*pageStride + slot*keyStride(o)
			if !yield(keyRun{keySpan{key, end}, pool + uint64(offset*size)}) {
				return
			}
			key, slot = end, 0
		}
	}
}

// stagedRows is how the products read a tile of keys or values: where they lie, unless they must be
// widened or are in several pages. The tile is then put together in the nearest cache.
type stagedRows struct {
	operand                *plan.Operand
	rowStride, innerStride int
	copier                 *gen.Loop
	widener                *run.Code // in place of the copier, for a type that a loop cannot hold
	to, table              gen.Region
}

func newStagedRows(g *gen.Generator, o *plan.Operand, paged bool) *stagedRows {
	if o.DType == dtype.F32 && !paged {
		return &stagedRows{operand: o, rowStride: keyStride(o), innerStride: o.LastStride()}
	}
	width := o.Dims[len(o.Dims)-1]
	s := &stagedRows{operand: o, rowStride: width, innerStride: 1, to: g.Reserve(keysPerTile * width * 4)}
	if o.DType == dtype.F8E4M3FN {
		rows := kernel.KeyRuns{DType: o.DType, Width: width, RowStride: keyStride(o)}
		s.widener = g.Code(kernel.WidenRows{KeyRuns: rows})
		s.table = g.Reserve(keyRunBytes)
		return s
	}
	s.copier = g.Copier(1, width, gen.Strided(o.DType, keyStride(o), o.LastStride()), gen.Strided(dtype.F32, width, 1))
	return s
}

// bytes returns how far apart rows lie that are so many keys apart, once staged.
func (s *stagedRows) bytes(keys int) uint64 { return uint64(4 * keys * s.rowStride) }

// stage returns the address at which the products read a tile.
func (a *attention) stage(w *gen.Workspace, s *stagedRows, batch int, tile keySpan) uint64 {
	if s.copier == nil && s.widener == nil {
		return a.at(w, &s.operand.Access, batch, tile.from, 0)
	}
	for run := range a.runs(w, s.operand, batch, tile) {
		to := w.AddressOf(s.to) + s.bytes(run.from-tile.from)
		if s.copier != nil {
			s.copier.Call(w.Args, run.count(), run.address, to)
			continue
		}
		table := memory.As[kernel.KeyRun](w.BytesOf(s.table))[:1]
		table[0] = kernel.KeyRun{Address: run.address, Rows: uint64(run.count())}
		a.callOnRuns(w, s.widener, table, to)
	}
	return w.AddressOf(s.to)
}
