package engine

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// role is what becomes of an entry of a traced function.
type role uint8

const (
	unused role = iota // only folded entries need it
	computed
	folded
)

// mostFolded is the size past which a constant is not worth storing, unless its sources are as large or it is a weight.
const mostFolded = 16 << 20

// classify folds the latest entries that depend on no input. Views, widening casts
// and quantised values stay, since they cost nothing and storing them would double the weights.
func classify(s *ir.Snapshot) []role {
	largestSource, followsEffect := make([]int, len(s.Entries)), make([]bool, len(s.Entries))
	for i := range s.Entries {
		followsEffect[i] = s.Entries[i].HasEffects()
		if s.Entries[i].Buffer != nil {
			largestSource[i] = s.Entries[i].Bytes()
		}
		for _, input := range s.Entries[i].Inputs {
			largestSource[i] = max(largestSource[i], largestSource[input])
			followsEffect[i] = followsEffect[i] || followsEffect[input]
		}
	}
	roles, isWeight := make([]role, len(s.Entries)), make([]bool, len(s.Entries))
	for _, position := range s.Outputs {
		roles[position] = computed
	}
	for i, entry := range slices.Backward(s.Entries) {
		if roles[i] == unused || len(entry.Inputs) == 0 {
			continue
		}
		free := entry.Op.Class() == ir.View && entry.Op != ir.Gather || entry.Op == ir.Dequantize ||
			entry.Op == ir.Cast && s.Entries[entry.Inputs[0]].DType.WidensTo(entry.DType)
		// A product reads gathered weights from their table, and many rows may pick the same ones.
		worthPacking := isWeight[i] && entry.Op != ir.Gather
		worthStoring := worthPacking || entry.Op == ir.Transfer || entry.Bytes() <= max(mostFolded, 4*largestSource[i])
		if !entry.Traced() && !entry.IsTuple() && !free && worthStoring && !followsEffect[i] {
			roles[i] = folded
			continue
		}
		for _, input := range entry.Inputs {
			roles[input] = computed
			isWeight[input] = isWeight[input] || entry.Op == ir.Dot || entry.Op == ir.Conv || free && isWeight[i]
		}
	}
	return roles
}

// folder computes the parts of a traced function that depend on no input.
type folder struct {
	*ir.Snapshot
	shared  *Constants
	roles   []role
	digests map[int]digest
}

// fold returns the value of each entry that is a constant of the program. The program
// never releases them, so their memory is not reused for as long as it lives.
func (c *folder) fold(ctx context.Context, o Options) ([]*memory.Buffer, error) {
	values := make([]*memory.Buffer, len(c.Entries))
	var missing []int
	var roots []*ir.Node
	c.digestFolded()
	for i := range c.Entries {
		switch entry := &c.Entries[i]; {
		case c.roles[i] == computed && entry.Buffer != nil:
			entry.Buffer.Retain()
			values[i] = entry.Buffer
		case c.roles[i] == folded:
			values[i] = c.shared.folded.Get(c.digests[i])
			if values[i] == nil {
				missing = append(missing, i)
				roots = append(roots, entry.Node)
			}
		}
	}
	if len(missing) == 0 {
		return values, nil
	}
	buffers, err := evaluate(ctx, roots, false, o)
	for i, buffer := range buffers {
		values[missing[i]] = buffer
		c.shared.folded.Add(c.digests[missing[i]], buffer)
	}
	return values, err
}

// digestFolded names each folded entry by how it is computed, because every trace builds it afresh.
func (c *folder) digestFolded() {
	needed := make([]bool, len(c.Entries))
	for i, entry := range slices.Backward(c.Entries) {
		if needed[i] || c.roles[i] == folded {
			needed[i] = true
			for _, input := range entry.Inputs {
				needed[input] = true
			}
		}
	}
	var key []byte
	for i, entry := range c.Entries {
		if !needed[i] {
			continue
		}
		key = entry.AppendKey(key[:0])
		if entry.Buffer != nil {
			key = binary.AppendUvarint(append(key, byte(ir.Data)), entry.Buffer.ID())
		}
		for _, input := range entry.Inputs {
			of := c.digests[input]
			key = append(key, of[:]...)
		}
		c.digests[i] = ir.DigestOf(key)
	}
}
