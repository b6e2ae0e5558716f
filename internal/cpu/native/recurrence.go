package native

import (
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/cpu/native/recurrence"
)

// Recurrence runs iterations of a small loop.
type Recurrence = recurrence.Run

// PrepareRecurrence generates the kernel for a whole loop.
func (b *Backend) PrepareRecurrence(r *plan.Recurrence) (Recurrence, error) {
	g := gen.New(b.Machine(), b.machine)
	iterate := recurrence.Prepare(g, r)
	return iterate, g.Err
}
