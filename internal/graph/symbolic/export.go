package symbolic

import (
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// NewExportTable is NewTable for a trace that is to run elsewhere, where nothing can trace it again.
// Its variables may be 0 or 1 too, so it keeps the guards that only those would fail.
func NewExportTable(names []string, values []int) (*Table, []Size) {
	t, sizes := NewTable(names, values)
	t.exports = true
	return t, sizes
}

// Exports reports whether the table is from NewExportTable.
func (t *Table) Exports() bool { return t.exports }

// Least returns the least value of a size that has a formula.
func (t *Table) Least() int {
	if t.exports {
		return 0
	}
	return Least
}

// Guards returns the guards so far.
func (t *Table) Guards() []Guard {
	t.mu.Lock()
	defer t.mu.Unlock()
	return lists.Clone(t.guards)
}

// Sides returns what the guard compares, and how: "==", "!=", "<" or "<=".
func (g Guard) Sides() (left, right Size, relation string) {
	return g.left, g.right, [...]string{"==", "!=", "<", "<="}[g.relation]
}

// Arithmetic is what it takes to work out a formula.
type Arithmetic[T any] struct {
	Constant func(value int) T
	Variable func(number int) T
	Add, Mul func(a, b T) T
	Div      func(a, b T) T // neither is negative
}

// Of works out a size.
func (m Arithmetic[T]) Of(s Size) T { return m.sum(s.polynomial()) }

func (m Arithmetic[T]) sum(p polynomial) T {
	if len(p) == 0 {
		return m.Constant(0)
	}
	sum := m.product(p[0])
	for _, t := range p[1:] {
		sum = m.Add(sum, m.product(t))
	}
	return sum
}

func (m Arithmetic[T]) product(t term) T {
	var factors []T
	for _, a := range t.atoms {
		if a.divisor == 0 {
			factors = append(factors, m.Variable(a.id))
		} else {
			factors = append(factors, m.Div(m.sum(a.dividend), m.Constant(a.divisor)))
		}
	}
	if t.factor != 1 || len(factors) == 0 {
		factors = append(factors, m.Constant(t.factor))
	}
	product := factors[0]
	for _, factor := range factors[1:] {
		product = m.Mul(product, factor)
	}
	return product
}
