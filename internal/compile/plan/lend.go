package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// fewestLent is the number of indices from which a checked copy no longer stays in the second-level cache.
const fewestLent = 1 << 15

// lendIndices marks each CheckIndex whose argument could stand in for its result: see Call.Spare.
func (p *Plan) lendIndices() {
	for i := range p.Steps {
		call := p.Steps[i].Call
		if call == nil || call.Def.Op != ir.CheckIndex || call.Def.Count() < fewestLent {
			continue
		}
		from, to := &call.Args[0].Access, &call.Out
		source, result := &p.Buffers[from.Buffer], &p.Buffers[to.Buffer]
		if source.Role != Input || source.Node.Writable() || result.Role != Temp || result.Bytes != call.Def.Bytes() ||
			from.DType != dtype.I64 || from.Offset != 0 || len(from.Indirect) > 0 {
			continue
		}
		writers := 0
		for j := range p.Steps {
			if slices.Contains(p.Steps[j].written(), to.Buffer) {
				writers++
			}
		}
		if writers == 1 {
			call.Spare = len(p.Buffers)
			p.Buffers = append(p.Buffers, Buffer{Role: Temp, Node: result.Node})
		}
	}
}
