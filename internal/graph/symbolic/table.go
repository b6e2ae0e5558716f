package symbolic

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/ints"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// Least is the least value of a variable. An axis of 0 or 1 changes what operations do, and so gets its own trace.
const Least = 2

// Table has the variables of one trace, their formulas and their guards. It is safe from many goroutines.
type Table struct {
	variables []*atom
	values    []int // in the call that is being traced
	exports   bool  // see NewExportTable

	// ties has, for each variable, nil or what a guard has made it equal to. It is replaced, and never written.
	ties atomic.Pointer[[]polynomial]

	mu        sync.Mutex
	formulas  map[string]*Formula
	quotients map[string]*atom
	guards    []Guard
	closed    bool
}

// NewTable returns a table with a variable for each name, and those variables.
func NewTable(names []string, values []int) (*Table, []Size) {
	t := &Table{values: values, formulas: map[string]*Formula{}, quotients: map[string]*atom{}}
	sizes := make([]Size, len(names))
	for i, name := range names {
		t.variables = append(t.variables, &atom{id: i, name: name})
		sizes[i] = t.variable(i)
	}
	return t, sizes
}

// Name returns the name of a variable.
func (t *Table) Name(variable int) string { return t.variables[variable].name }

func (t *Table) variable(i int) Size { return t.sizeOf(polynomial{{1, t.variables[i : i+1]}}) }

func (t *Table) sizeOf(p polynomial) Size {
	size := Of(p.at(t.values))
	if p.isConstant() {
		return size
	}
	key := p.key()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.formulas[key] == nil {
		t.formulas[key] = &Formula{t, p}
	}
	size.Formula = t.formulas[key]
	return size
}

// quotient returns p / divisor, rounded down. It leaves only remainders in an atom, so that the ways
// to write one quotient mostly meet in one formula.
func (t *Table) quotient(p polynomial, divisor int) polynomial {
	var whole, rest polynomial
	common := divisor // of the factors that are left, the constant aside
	for _, each := range p {
		share := ints.FloorDiv(each.factor, divisor)
		remainder := each.factor - share*divisor
		whole = whole.plus(polynomial{{share, each.atoms}})
		rest = rest.plus(polynomial{{remainder, each.atoms}})
		if len(each.atoms) > 0 {
			common = ints.GCD(common, remainder)
		}
	}
	if rest.isConstant() {
		return whole
	}
	if common > 1 {
		for i := range rest {
			rest[i].factor /= common
		}
		return whole.plus(t.quotient(rest, divisor/common))
	}
	first := rest[0]
	if inner := first.atoms[0]; first.factor == 1 && len(first.atoms) == 1 && inner.divisor != 0 &&
		rest[1:].isConstant() && inner.divisor <= largestFactor/divisor {
		dividend := inner.dividend.plus(rest[1:].times(constant(inner.divisor)))
		return whole.plus(t.quotient(dividend, inner.divisor*divisor))
	}
	return whole.plus(polynomial{{1, []*atom{t.atomOf(rest, divisor)}}})
}

func (t *Table) atomOf(dividend polynomial, divisor int) *atom {
	key := dividend.key() + "/" + strconv.Itoa(divisor)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.quotients[key] == nil {
		t.quotients[key] = &atom{id: len(t.variables) + len(t.quotients), dividend: dividend, divisor: divisor}
	}
	return t.quotients[key]
}

func (t *Table) resolve(s Size) Size {
	ties := t.ties.Load()
	if ties == nil {
		return s
	}
	for i, tie := range *ties {
		if tie != nil && s.Formula.terms.uses(t.variables[i]) {
			return t.sizeOf(t.substituted(s.Formula.terms, *ties))
		}
	}
	return s
}

func (t *Table) substituted(p polynomial, ties []polynomial) (sum polynomial) {
	for _, each := range p {
		product := constant(each.factor)
		for _, a := range each.atoms {
			switch {
			case a.divisor != 0:
				product = product.times(t.quotient(t.substituted(a.dividend, ties), a.divisor))
			case ties[a.id] != nil:
				product = product.times(t.substituted(ties[a.id], ties))
			default:
				product = product.times(polynomial{{1, []*atom{a}}})
			}
		}
		sum = sum.plus(product)
	}
	return sum
}

// tie solves p = 0 for one of its variables, if it can. The caller holds the lock.
func (t *Table) tie(p polynomial) {
	ties := make([]polynomial, len(t.variables))
	if old := t.ties.Load(); old != nil {
		copy(ties, *old)
	}
	for i, variable := range t.variables {
		if ties[i] != nil && p.uses(variable) {
			return // another goroutine has just tied it
		}
	}
	for i, each := range slices.Backward(p) {
		if len(each.atoms) != 1 || each.atoms[0].divisor != 0 {
			continue
		}
		variable, rest := each.atoms[0], slices.Delete(lists.Clone(p), i, i+1)
		if solution, ok := rest.over(constant(-each.factor)); ok && !rest.uses(variable) {
			ties[variable.id] = solution
			t.ties.Store(&ties)
			return
		}
	}
}

// FixAll guards the value of every variable.
func (t *Table) FixAll() {
	for i := range t.variables {
		t.variable(i).Int()
	}
}

// IsFixed reports whether the guards leave no variable free.
func (t *Table) IsFixed() bool {
	for i := range t.variables {
		if t.variable(i).Varies() {
			return false
		}
	}
	return true
}
