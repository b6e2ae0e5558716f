package plan

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Attention is a Call of ir.Attention or ir.AttentionGrad, with its operands by name.
// Without Pages, a KeyLength is also the Length of K and V along their keys.
type Attention struct {
	ir.AttentionArgs[*Operand]
	Call *Call

	Batches                         []int
	Queries, Keys, Features, Values int // with Pages, the keys are those that the table reaches
	PageSize                        int // 0 without Pages
}

func (c *Call) attends() bool { return c.Def.Op == ir.Attention || c.Def.Op == ir.AttentionGrad }

// Attention names the operands of a call that attends.
func (c *Call) Attention() Attention {
	operands := make([]*Operand, len(c.Args))
	for i := range operands {
		operands[i] = &c.Args[i]
	}
	a := Attention{AttentionArgs: ir.UnpackAttention(&c.Def, operands), Call: c}
	rowAxis := len(a.Q.Dims) - 2
	a.Batches = a.K.Dims[:rowAxis]
	a.Queries = a.Q.Dims[rowAxis]
	a.Keys = a.K.Dims[rowAxis]
	a.Features = a.Q.Dims[rowAxis+1]
	a.Values = a.V.Dims[len(a.V.Dims)-1]
	if a.Pages != nil {
		a.Keys = ir.PagedKeys(a.Pages.Dims, a.K.Dims)
		a.PageSize = a.K.Dims[rowAxis+1]
	}
	return a
}

// setLengths notes the sizes that some of a call's arguments give to others.
func (c *Call) setLengths() {
	if !c.attends() {
		return
	}
	if a := c.Attention(); a.KeyLength != nil && a.Pages == nil {
		a.K.Lengths = []Length{{Axis: len(a.Batches), From: &a.KeyLength.Access}}
		a.V.Lengths = a.K.Lengths
	}
}

// KeyCount returns how many keys a batch entry has in this run.
func (a *Attention) KeyCount(buffers [][]byte, entry int) int {
	switch {
	case a.Pages == nil:
		return a.K.Size(buffers, len(a.Batches), entry)
	case a.KeyLength == nil:
		return a.Keys
	}
	return a.keyNumber(a.KeyLength.Integer(buffers, OffsetOf(entry, a.Batches, a.KeyLength.Strides)))
}

func (a *Attention) keyNumber(n int64) int { return int(min(max(n, 0), int64(a.Keys))) }

// IntegerRow is one batch entry's part of KeyFrom, KeyTo or Pages.
type IntegerRow struct {
	operand        *Operand
	buffers        [][]byte
	offset, stride int
	values         []int64 // from the row's start on, if that is their type
}

// Row returns a batch entry's part of an operand with one axis after the batch ones.
func (a *Attention) Row(buffers [][]byte, o *Operand, entry int) IntegerRow {
	r := IntegerRow{operand: o, buffers: buffers, offset: OffsetOf(entry, a.Batches, o.Strides), stride: o.LastStride()}
	if o.DType == dtype.I64 && r.stride >= 0 {
		r.values = memory.As[int64](buffers[o.Buffer])[o.Start(buffers)+r.offset:]
	}
	return r
}

// At returns an element.
func (r *IntegerRow) At(i int) int64 {
	if r.values != nil {
		return r.values[i*r.stride]
	}
	return r.operand.Integer(r.buffers, r.offset+i*r.stride)
}

// KeyRange returns the first key that a query sees, and the one after its last, the mask aside.
func (a *Attention) KeyRange(buffers [][]byte, entry, query int) (from, to int) {
	if a.KeyFrom == nil {
		return 0, min(max(a.LastSeen(buffers, entry)+query+1, 0), a.KeyCount(buffers, entry))
	}
	froms, tos := a.Row(buffers, a.KeyFrom, entry), a.Row(buffers, a.KeyTo, entry)
	from = a.keyNumber(froms.At(query))
	return from, max(a.keyNumber(tos.At(query)), from)
}

// LastSeen returns the last key that a batch entry's first query may see. Each later query sees one more.
func (a *Attention) LastSeen(buffers [][]byte, entry int) int {
	if a.QueryStart == nil {
		return a.Keys
	}
	start := a.QueryStart.Integer(buffers, OffsetOf(entry, a.Batches, a.QueryStart.Strides))
	return int(min(max(start, -int64(a.Queries)), int64(a.Keys)))
}

// work counts the keys that the first entry of the batch sees, and cuts K and V in args down to those.
func (a *Attention) work(args []Operand, contents [][]byte) (flops float64) {
	if count(a.Batches) == 0 {
		return 0
	}
	pairs := 0.0
	seen, reach := 0, 0
	for query := range a.Queries {
		from, to := a.KeyRange(contents, 0, query)
		pairs += float64(to - from)
		if to > max(from, reach) {
			seen += to - max(from, reach)
			reach = to
		}
	}
	if a.Pages != nil {
		tables := a.Pages.distinct(a.Pages.Dims) / float64(a.Pages.Dims[len(a.Batches)])
		seen = min(tiling.CeilDiv(seen, a.PageSize)*int(tables), a.K.Dims[len(a.Batches)])
	}
	for _, i := range []int{1, 2} {
		args[i].Dims = ir.Resized(args[i].Dims, len(a.Batches), seen)
	}
	terms := a.Features + a.Values
	if a.Call.Def.Op == ir.AttentionGrad {
		terms = 2*terms + a.Features // the scores again, and two gradients for each product
	}
	return 2 * count(a.Batches) * pairs * float64(terms)
}
