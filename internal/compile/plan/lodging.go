package plan

import "github.com/tenon-ml/tenon/internal/graph/ir"

// A layer's result is often both joined to other channels and read by itself, as in a U-Net's skip connection.
// Its step then writes it straight into the Concat's buffer, and its other users read it there.

// lodging is the place of a node within a Concat.
type lodging struct {
	Access
	concat *ir.Node
}

// fewestLodgedBytes keeps the runs of a part long enough that its readers waste no cache lines.
const fewestLodgedBytes = 64

// lodge gives a part of a Concat its place at out, and reports whether that spares the Concat a step.
func (p *planner) lodge(concat, part *ir.Node, out Access) bool {
	last, class := part.Rank()-1, part.Op.Class()
	if p.lodgings == nil || concat.Axis() != last || out.Strides[last] != 1 || len(out.Indirect) > 0 ||
		part.Dims[last]*part.DType.Size() < fewestLodgedBytes || p.stored[part.ID] || p.paths[part.ID] == 1 ||
		repeatable(part) || class != ir.Elementwise && part.Op != ir.Concat || !p.machine.Fuses(part) {
		return false
	}
	p.stored[part.ID], p.lodgings[part.ID] = true, &lodging{out, concat}
	return true
}

// lodgingOf returns where n lies, or nil if it has a buffer of its own, which a user may have asked for since.
func (p *planner) lodgingOf(n *ir.Node) *lodging {
	if p.buffers[n.ID] != 0 {
		return nil
	}
	return p.lodgings[n.ID]
}

// computeLodger adds, in reverse order, the steps that write n to its place.
func (p *planner) computeLodger(n *ir.Node, place *lodging) {
	if p.lodgingOf(n) != nil {
		p.compute(n, place.Access)
		return
	}
	p.reuse()
	p.write(place.concat, n, nil, place.Access)
	p.compute(n, rowMajor(p.bufferOf(n), n))
}
