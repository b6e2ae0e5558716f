package plan

import "github.com/tenon-ml/tenon/internal/graph/ir"

// Recurrence is a While or a Scan whose body is so small that one kernel runs many of its iterations.
// The kernel stops before an iteration that would fail, or that a While's test refuses, with nothing of it done.
type Recurrence struct {
	// Graph gives the next carry, then the slices of the stacked outputs, and last a Bool that says whether to go on.
	// Its Params are numbered as the loop's operands. Each Scatter in it updates a carry that is InMemory.
	*ir.Graph
	Operands, Sliced int
	InMemory         []bool // by carry: it is updated where it lies, and the others are held in registers
	Reverse          bool

	LaneBytes int
	Cost      int // of an iteration, roughly, in instructions
}

// Stacked returns the outputs of which each iteration gives one slice.
func (r *Recurrence) Stacked() []*ir.Node { return r.Outputs[len(r.InMemory) : len(r.Outputs)-1] }

// Test returns the node that says whether to go on.
func (r *Recurrence) Test() *ir.Node { return r.Outputs[len(r.Outputs)-1] }

// ReadsBefore returns the nodes that need the values which a Scatter overwrites.
func (r *Recurrence) ReadsBefore(scatter *ir.Node) (reads []*ir.Node) {
	old := scatter.Arg(0)
	for old.Op == ir.Reshape {
		old = old.Arg(0)
	}
	var isView func(n *ir.Node) bool // of all the old values
	isView = func(n *ir.Node) bool {
		whole := n.Op == ir.Reshape || n.IsPermutation()
		return n == old || whole && isView(n.Arg(0))
	}
	for _, n := range r.Nodes {
		for i, arg := range n.Args() {
			if isView(arg) && !isView(n) && (n != scatter || i > 0) {
				reads = append(reads, n)
				break
			}
		}
	}
	for _, n := range r.Outputs {
		if isView(n) {
			reads = append(reads, n)
		}
	}
	return reads
}

// Checks returns the nodes that fail for some values.
func (r *Recurrence) Checks() (checks []*ir.Node) {
	for _, n := range r.Nodes {
		if n.Op == ir.CheckIndex || n.NeedsCheck() {
			checks = append(checks, n)
		}
	}
	return checks
}
