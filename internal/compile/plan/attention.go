package plan

import "github.com/tenon-ml/tenon/internal/graph/ir"

// Attention is a Call of ir.Attention or ir.AttentionGrad, with its operands by name.
// A KeyLength is also the Length of K and V along their keys.
type Attention struct {
	ir.AttentionArgs[*Operand]
	Call *Call

	Batches                         []int
	Queries, Keys, Features, Values int
}

func (c *Call) attends() bool { return c.Def.Op == ir.Attention || c.Def.Op == ir.AttentionGrad }

// Attention names the operands of a call that attends.
func (c *Call) Attention() Attention {
	operands := make([]*Operand, len(c.Args))
	for i := range operands {
		operands[i] = &c.Args[i]
	}
	a := Attention{AttentionArgs: ir.UnpackAttention(&c.Def, operands), Call: c}
	rowAxis := len(a.K.Dims) - 2
	a.Batches = a.K.Dims[:rowAxis]
	a.Queries = a.Q.Dims[rowAxis]
	a.Keys = a.K.Dims[rowAxis]
	a.Features = a.K.Dims[rowAxis+1]
	a.Values = a.V.Dims[rowAxis+1]
	return a
}

// setLengths notes the sizes that some of a call's arguments give to others.
func (c *Call) setLengths() {
	if !c.attends() {
		return
	}
	if a := c.Attention(); a.KeyLength != nil {
		a.K.Lengths = []Length{{Axis: len(a.Batches), From: &a.KeyLength.Access}}
		a.V.Lengths = a.K.Lengths
	}
}

// KeyCount returns how many keys a batch entry has in this run.
func (a *Attention) KeyCount(buffers [][]byte, entry int) int {
	return a.K.Size(buffers, len(a.Batches), entry)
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
	keys, lastSeen := a.KeyCount(contents, 0), a.LastSeen(contents, 0)
	pairs, seen := 0.0, 0
	for query := range a.Queries {
		seen = min(max(lastSeen+query+1, 0), keys)
		pairs += float64(seen)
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
