package ir

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// A tuple is a node with several results: a Cond, a While or a Scan. Only Result nodes use it.
// Its own type and dimensions are those of the bytes that hold all its results, one after
// another, so that it is stored, shared and cached like any other value.

// Tuple reports whether op has several results.
func (op Op) Tuple() bool { return op == Cond || op == While || op == Scan }

// ResultDefs returns the definition of the Result node for each of a tuple's results.
func (d *Def) ResultDefs() []Def {
	outputs := d.Bodies[len(d.Bodies)-1].Outputs
	defs, offset := make([]Def, len(outputs)), 0
	for i, output := range outputs {
		dims := output.Dims
		if d.Op == Scan && i >= d.Scanning().Carried {
			dims = append([]int{d.Scanning().Length}, dims...)
		}
		defs[i] = sized(Def{Op: Result, DType: output.DType, Dims: dims, Ints: []int{i, offset}}).Def
		offset = min(offset+memory.Align(defs[i].Bytes()), maxCount+1)
	}
	return defs
}

// ResultNumber returns which of its tuple's results a Result is.
func (d *Def) ResultNumber() int { return d.Ints[0] }

// ResultOffset returns the byte of its tuple at which a Result starts.
func (d *Def) ResultOffset() int { return d.Ints[1] }

func newTuple(def Def, args []*Node) *Node {
	bytes := 0
	for _, result := range def.ResultDefs() {
		bytes = result.ResultOffset() + result.Bytes()
	}
	def.DType, def.Dims = dtype.U8, []int{bytes}
	return sized(def, args...)
}

// Results returns a new Result node for each of a tuple's results.
func Results(tuple *Node) []*Node {
	var results []*Node
	for _, def := range tuple.ResultDefs() {
		results = append(results, New(def, tuple))
	}
	return results
}
