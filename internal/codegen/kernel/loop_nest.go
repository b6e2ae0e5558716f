package kernel

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

type loopWriter struct {
	*Loop
	b *vm.Builder
}

// scope is the state at one depth of the nest of loops.
type scope struct {
	open     axisSet
	pass     int
	count    int         // elements at hand along the vector axis
	rows     int         // and along the one before it, in a tiled loop
	chain    int         // which of a reduction's separate totals this turn adds to
	pointers []vm.Scalar // as Loop.Pointers; 0 for one that nothing here needs
	resolved []bool      // for an index's pointer: its term is already in its owner's pointer
	values   []vm.Value
	row      vm.Scalar // the place in the row's scratch memory
	endBlock func()    // sets a reduction's totals aside, after each block of a long last axis
}

//go:noinline
func (s *scope) clone() *scope {
	inner := *s
	inner.pointers = lists.Clone(s.pointers)
	inner.resolved = lists.Clone(s.resolved)
	inner.values = lists.Clone(s.values)
	return &inner
}

func (s *scope) has(expr int) bool { return s.values[expr].Parts > 0 }

func (w *loopWriter) outermostScope() *scope {
	s := &scope{count: 1, rows: 1, resolved: make([]bool, len(w.Pointers)), values: make([]vm.Value, len(w.Exprs))}
	for i := range w.Pointers {
		s.pointers = append(s.pointers, w.b.Argument(LoopPointers+i))
	}
	w.resolveIndices(s)
	return s
}

// indexTerms calls visit for each indirect term of an access that its pointer does not yet hold.
//
//go:noinline
func (w *loopWriter) indexTerms(s *scope, access int, visit func(pointer int, term plan.Indirect)) {
	for _, term := range w.Pointers[access].Indirect {
		if pointer := slices.Index(w.Pointers, term.Index); pointer >= 0 && !s.resolved[pointer] {
			visit(pointer, term)
		}
	}
}

// resolveIndices adds to the pointers each index that is now one number.
func (w *loopWriter) resolveIndices(s *scope) {
	fixed := s.open &^ only(w.VectorAxis())
	if w.tiled {
		fixed &^= only(w.VectorAxis() - 1)
	}
	for access := range w.Accesses {
		w.indexTerms(s, access, func(pointer int, term plan.Indirect) {
			if s.pointers[access] != 0 && w.movement(term.Index)&^fixed == 0 {
				index := w.b.LoadInteger(vm.At(s.pointers[pointer], 0))
				scale := term.Scale * ElementBytes(w.Pointers[access])
				s.pointers[access] = w.b.Locate(vm.Address{Base: s.pointers[access], Index: index, Scale: scale})
				s.pointers[pointer], s.resolved[pointer] = 0, true
			}
		})
	}
}

// work is what the body of a loop does: it computes roots, and touches some accesses besides theirs.
type work struct{ roots, accesses []int }

// hoist computes what the work needs and the open axes settle. It returns the pointers that remain in use.
func (w *loopWriter) hoist(s *scope, todo work) (used []bool) {
	used, seen := make([]bool, len(w.Pointers)), make([]bool, len(w.Exprs))
	use := func(access int) {
		used[access] = true
		w.indexTerms(s, access, func(pointer int, _ plan.Indirect) { used[pointer] = true })
	}
	var walk func(expr int)
	walk = func(expr int) {
		e, f := &w.Exprs[expr], &w.facts[expr]
		switch {
		case seen[expr] || s.has(expr) || w.savedBefore(expr, s.pass):
		case f.varies&^s.open == 0 && f.after <= s.pass:
			w.value(s, expr)
		case e.Op == ir.Param || e.Op == ir.Iota:
			use(e.Access)
		default:
			for _, arg := range e.Args {
				walk(arg)
			}
		}
		seen[expr] = true
	}
	for _, root := range todo.roots {
		walk(root)
	}
	for _, access := range todo.accesses {
		use(access)
	}
	return used
}

// over writes the loop over one axis.
func (w *loopWriter) over(axis int, outer *scope, todo work, body func(s *scope)) {
	used, running := w.hoist(outer, todo), outer.clone()
	size, step := w.Dims[axis], w.Step(axis)
	for i, a := range w.Pointers {
		if !used[i] {
			running.pointers[i] = 0
		} else if a.Strides[axis] != 0 {
			running.pointers[i] = w.b.Copy(running.pointers[i])
		}
	}
	turn := func(count int) {
		s := running.clone()
		s.open |= only(axis)
		if axis == w.VectorAxis() {
			s.count = count
		} else if step > 1 {
			s.rows = count
		}
		w.resolveIndices(s)
		body(s)
	}
	wholeTurn := func() {
		turn(step)
		for i, a := range w.Pointers {
			if used[i] {
				w.b.Advance(running.pointers[i], step*a.Strides[axis]*ElementBytes(a))
			}
		}
	}
	if axis == w.First {
		w.b.Repeat(w.b.Argument(LoopSteps), wholeTurn)
	} else {
		chains := w.chains(axis, outer)
		turns := func(count int) {
			for running.chain = 0; running.chain < count; running.chain++ {
				wholeTurn()
			}
		}
		rounds := size / step / chains
		if outer.endBlock != nil && axis == len(w.Dims)-1 {
			w.b.Times(rounds/turnsPerBlock, func() {
				w.b.Times(turnsPerBlock, func() { turns(chains) })
				outer.endBlock()
			})
			rounds %= turnsPerBlock
		}
		w.b.Times(rounds, func() { turns(chains) })
		turns(size / step % chains)
		running.chain = 0
	}
	if size%step != 0 && axis == w.First {
		w.b.Repeat(w.b.Argument(LoopTail), func() { turn(size % step) })
	} else if size%step != 0 {
		turn(size % step)
	}
}

// chains returns how many neighbouring turns of a loop add to separate totals, which is quicker and more
// accurate than one.
func (w *loopWriter) chains(axis int, outer *scope) int {
	if !w.Across || axis != len(w.Dims)-1 {
		return 1
	}
	return min(max(w.unroll/w.parts(outer), 1), 4, w.Dims[axis])
}

func (w *loopWriter) storing() work {
	todo := work{roots: w.rootsOf(w.passes), accesses: lists.Clone(w.Prefetches)}
	for _, s := range w.Stores {
		todo.accesses = append(todo.accesses, s.Access)
	}
	return todo
}

// keptAxes writes the loops over the axes from axis on that are not reduced.
func (w *loopWriter) keptAxes(axis int, s *scope) {
	if w.shortRows && axis == len(w.Dims)-1 {
		w.copyShortRows(s)
		return
	}
	if axis < w.firstReduced() {
		w.over(axis, s, w.storing(), func(inner *scope) { w.keptAxes(axis+1, inner) })
		return
	}
	for ; s.pass < w.passes; s.pass++ {
		w.reduce(s)
	}
	if slices.ContainsFunc(w.Stores,
		func(store plan.Store) bool { return w.movement(&w.Accesses[store.Access])&w.reducedAxes() != 0 }) {
		w.sweep(s, w.storing(), w.store)
	} else {
		w.store(s)
	}
}

// sweep writes one pass over the reduced axes.
func (w *loopWriter) sweep(outer *scope, todo work, body func(s *scope)) {
	if w.RowBytes > 0 {
		outer.row = w.b.Copy(w.b.Argument(LoopRow))
	}
	var nest func(axis int, s *scope)
	nest = func(axis int, s *scope) {
		if axis < len(w.Dims) {
			w.over(axis, s, todo, func(inner *scope) { nest(axis+1, inner) })
			return
		}
		body(s)
		if w.RowBytes > 0 {
			w.save(s)
			w.b.Advance(s.row, w.parts(s)*w.lanes*w.laneBytes)
		}
	}
	nest(w.firstReduced(), outer)
}

// parts returns the number of vectors at hand.
func (w *loopWriter) parts(s *scope) int { return s.rows * ((s.count + w.lanes - 1) / w.lanes) }
