package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// storeTo returns the number of the store that writes a buffer, or -1.
func (l *Loop) storeTo(buffer int) int {
	return slices.IndexFunc(l.Stores, func(s Store) bool { return l.Accesses[s.Access].Buffer == buffer })
}

// adopt returns guest's accesses along l's axes. It fails unless guest reads each of l's results just
// where l writes it, and everything else in whole vectors.
func (l *Loop) adopt(guest *Loop, shared int) ([]Access, bool) {
	store := &l.Accesses[l.Stores[l.storeTo(shared)].Access]
	load := &guest.Accesses[slices.IndexFunc(guest.Accesses, func(a Access) bool { return a.Buffer == shared })]
	terms, count := make([]term, len(l.Dims)), 1
	for axis, size := range l.Dims {
		if stride := store.Strides[axis]; size > 1 && stride != 0 {
			terms[axis] = termWithin(guest.Dims, load.Strides, stride, size)
			count = count * size
			if terms[axis].step == 0 {
				return nil, false
			}
		}
	}
	if count != ir.Product(guest.Dims) {
		return nil, false
	}
	accesses := lists.Clone(guest.Accesses)
	for i := range accesses {
		a, strides := &accesses[i], make([]int, len(terms))
		for axis, t := range terms {
			strides[axis] = t.step * a.Strides[t.axis]
		}
		a.Strides = strides
		if s := l.storeTo(a.Buffer); s >= 0 {
			if !l.sameElements(a, &l.Accesses[l.Stores[s].Access]) || a.DType != l.Exprs[l.Stores[s].Expr].DType {
				return nil, false
			}
		} else if stride := strides[l.VectorAxis()]; stride != 0 && stride != 1 {
			return nil, false
		}
	}
	return accesses, true
}

// termWithin finds the axis, among dims with the given strides, within which a run of size elements a stride
// apart lies.
func termWithin(dims, strides []int, stride, size int) term {
	for axis, own := range strides {
		if own > 0 && stride > 0 && stride%own == 0 && dims[axis]%(stride/own*size) == 0 {
			return term{axis, stride / own}
		}
	}
	return term{}
}

func (l *Loop) sameElements(a, b *Access) bool {
	for axis, size := range l.Dims {
		if size > 1 && a.Strides[axis] != b.Strides[axis] {
			return false
		}
	}
	return a.Buffer == b.Buffer && a.DType == b.DType && a.Offset == b.Offset && len(a.Indirect)+len(b.Indirect) == 0
}

// append adds guest's work, given its accesses from adopt. What l already has in hand is not loaded again.
func (l *Loop) append(guest *Loop, accesses []Access) {
	numbers := make([]int, len(guest.Exprs))
	for i, e := range guest.Exprs {
		switch e.Op {
		case ir.Param:
			numbers[i] = l.valueAt(accesses[e.Access])
			continue
		case ir.Iota:
			l.Accesses, e.Access = append(l.Accesses, accesses[e.Access]), len(l.Accesses)
		}
		for j, arg := range e.Args {
			e.Args[j] = numbers[arg]
		}
		numbers[i] = l.Add(e)
	}
	for _, s := range guest.Stores {
		l.Store(numbers[s.Expr], accesses[s.Access])
	}
}

// valueAt returns the expression that has the elements of an access, adding a load if there is none.
func (l *Loop) valueAt(a Access) int {
	if s := l.storeTo(a.Buffer); s >= 0 {
		return l.Stores[s].Expr
	}
	loads := func(e Expr) bool { return e.Op == ir.Param && l.sameElements(&a, &l.Accesses[e.Access]) }
	if i := slices.IndexFunc(l.Exprs, loads); i >= 0 {
		return i
	}
	return l.Load(a)
}

func (l *Loop) dropStore(buffer int) {
	s := l.storeTo(buffer)
	dropped := l.Stores[s].Access
	l.Stores = slices.Delete(l.Stores, s, s+1)
	l.Accesses = slices.Delete(l.Accesses, dropped, dropped+1)
	for i := range l.Stores {
		if l.Stores[i].Access > dropped {
			l.Stores[i].Access--
		}
	}
	for i := range l.Exprs {
		if l.Exprs[i].Access > dropped {
			l.Exprs[i].Access--
		}
	}
}
