package gen

import "github.com/tenon-ml/tenon/internal/compile/plan"

// Mover copies an array of a fixed size.
type Mover struct {
	*Loop
	count int
}

// Mover returns the copier between two layouts of an array.
func (g *Generator) Mover(dims []int, from, to plan.Access) Mover {
	dims = plan.Coalesce(dims, &from.Strides, &to.Strides)
	if len(dims) == 0 {
		dims, from.Strides, to.Strides = []int{1}, []int{0}, []int{0}
	}
	return Mover{g.Loop(plan.Copy(dims, from, to), 0), dims[0]}
}

// Move copies from one address to another.
func (m Mover) Move(frame []uint64, from, to uint64) { m.Call(frame, m.count, from, to) }
