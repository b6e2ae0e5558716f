package plan

import (
	"cmp"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// stores returns the accesses that the step writes through.
func (s *Step) stores() []*Access {
	l := s.elementLoop()
	if l == nil {
		return s.Call.outputs()
	}
	stores := make([]*Access, len(l.Stores))
	for i, store := range l.Stores {
		stores[i] = &l.Accesses[store.Access]
	}
	return stores
}

// elementLoop returns the step's loop or epilogue, or nil for a Call.
func (s *Step) elementLoop() *Loop {
	if s.Product != nil {
		return s.Product.Parts().Epilogue
	}
	return s.Loop
}

// ReadsResult reports whether the loop loads from the first buffer that it writes, so
// that nothing else may be put there first.
func (l *Loop) ReadsResult() bool {
	result := l.Accesses[l.Stores[0].Access].Buffer
	return slices.ContainsFunc(l.Exprs, func(e Expr) bool {
		return e.Op == ir.Param && l.Accesses[e.Access].Buffer == result
	})
}

// pointwise is a step that writes each element only after it has made all its loads for that index.
type pointwise struct {
	dims   []int
	loads  []*Access
	stores []*Access
}

// pointwise gives the zero value for any other step.
func (s *Step) pointwise() (w pointwise) {
	if l := s.elementLoop(); l != nil {
		for _, e := range l.Exprs {
			if e.Op == ir.Param {
				w.loads = append(w.loads, &l.Accesses[e.Access])
			}
		}
		w.dims, w.stores = l.Dims, s.stores()
		return w
	}
	if s.Call == nil || s.Call.Def.Op != ir.Reshape && s.Call.Def.Op.Class() != ir.Elementwise {
		return w
	}
	for i := range s.Call.Args {
		w.loads = append(w.loads, &s.Call.Args[i].Access)
	}
	w.dims, w.stores = s.Call.Def.Dims, s.stores()
	return w
}

func (s *Step) onlyMoves() bool {
	return s.Loop != nil && len(s.Loop.Exprs) == 1 && s.Loop.Exprs[0].Op == ir.Param ||
		s.Call != nil && s.Call.Def.Op == ir.Reshape
}

// follows reports whether a load is at a store's place at every index, in a buffer just like the store's.
func (p *Plan) follows(dims []int, load, store *Access) bool {
	for axis, size := range dims {
		if size > 1 && load.Strides[axis] != store.Strides[axis] {
			return false
		}
	}
	return load.DType == store.DType && load.Offset == store.Offset && len(load.Indirect) == 0 &&
		p.Buffers[load.Buffer].Bytes == p.Buffers[store.Buffer].Bytes
}

// takeover is a result, and a buffer whose memory it could have.
type takeover struct{ source, result int }

// copiedBy returns the buffer of which a step makes a whole, unchanged copy, if the plan may write to it.
func (p *Plan) copiedBy(s *Step) (t takeover, ok bool) {
	if !s.onlyMoves() {
		return t, false
	}
	w := s.pointwise()
	load, store := w.loads[0], w.stores[0]
	from := &p.Buffers[load.Buffer]
	ok = (from.Role == Temp || from.Node.Writable()) && p.follows(w.dims, load, store)
	return takeover{load.Buffer, store.Buffer}, ok && ir.Product(w.dims) == p.Buffers[store.Buffer].Node.Count()
}

// replaceableBy returns the writable inputs over which a step could write each result that is an output.
func (p *Plan) replaceableBy(s *Step) (options []takeover) {
	w := s.pointwise()
	for _, store := range w.stores {
		for _, load := range w.loads {
			strays := func(a *Access) bool {
				return a.Buffer == load.Buffer && (!slices.Contains(w.loads, a) || !p.follows(w.dims, a, store))
			}
			from, to := &p.Buffers[load.Buffer], &p.Buffers[store.Buffer]
			inherits := from.Node.Writable() && (from.Node.Heir() < 0 || from.Node.Heir() == to.Index)
			if to.Role == Output && inherits && !slices.ContainsFunc(s.accesses(), strays) {
				options = append(options, takeover{load.Buffer, store.Buffer})
			}
		}
	}
	// Arguments and results are mostly trees of one shape, so in this order each replaces its own past.
	lists.SortStableFunc(options, func(a, b takeover) int {
		return cmp.Or(p.Buffers[a.result].Index-p.Buffers[b.result].Index,
			p.Buffers[a.source].Index-p.Buffers[b.source].Index)
	})
	return options
}
