package symbolic

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/ints"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// Formula is a polynomial that is not constant. It never changes, and its table has only one of each.
type Formula struct {
	table *Table
	terms polynomial
}

// polynomial is a sum. Its terms are in order, differ in their atoms, and have no factor of 0.
type polynomial []term

// term is a factor times some atoms, which are in order.
type term struct {
	factor int
	atoms  []*atom
}

// atom is a variable, or a quotient that is rounded down.
type atom struct {
	id int // a variable's is its place among the variables

	name string

	dividend polynomial
	divisor  int // 0 for a variable
}

func constant(value int) polynomial {
	if value == 0 {
		return nil
	}
	return polynomial{{factor: value}}
}

func (s Size) polynomial() polynomial {
	if s.Formula == nil {
		return constant(s.Value)
	}
	return s.Formula.terms
}

func compareAtoms(a, b *atom) int { return cmp.Compare(a.id, b.id) }

// compareTerms puts higher degrees first, and so the constant last.
func compareTerms(a, b term) int {
	return cmp.Or(len(b.atoms)-len(a.atoms), slices.CompareFunc(a.atoms, b.atoms, compareAtoms))
}

// plus takes other's terms in any order.
func (p polynomial) plus(other polynomial) polynomial {
	sum := lists.Clone(p)
	for _, t := range other {
		if at, found := slices.BinarySearchFunc(sum, t, compareTerms); found {
			sum[at].factor += t.factor
		} else {
			sum = lists.Insert(sum, at, t)
		}
	}
	return slices.DeleteFunc(sum, func(t term) bool { return t.factor == 0 })
}

func (p polynomial) times(other polynomial) (product polynomial) {
	for _, a := range p {
		for _, b := range other {
			atoms := lists.Clone(a.atoms)
			for _, added := range b.atoms {
				at, _ := slices.BinarySearchFunc(atoms, added, compareAtoms)
				atoms = lists.Insert(atoms, at, added)
			}
			product = product.plus(polynomial{{a.factor * b.factor, atoms}})
		}
	}
	return product
}

// over returns p / divisor, if that leaves no remainder.
func (p polynomial) over(divisor polynomial) (quotient polynomial, ok bool) {
	leading := divisor[0]
	for len(p) > 0 {
		next := term{p[0].factor / leading.factor, lists.Clone(p[0].atoms)}
		for _, a := range leading.atoms {
			at := slices.Index(next.atoms, a)
			if at < 0 {
				return nil, false
			}
			next.atoms = slices.Delete(next.atoms, at, at+1)
		}
		if next.factor*leading.factor != p[0].factor {
			return nil, false
		}
		quotient = quotient.plus(polynomial{next})
		next.factor = -next.factor
		p = p.plus(divisor.times(polynomial{next}))
	}
	return quotient, true
}

func (p polynomial) at(variables []int) (sum int) {
	for _, t := range p {
		product := t.factor
		for _, a := range t.atoms {
			if a.divisor == 0 {
				product *= variables[a.id]
			} else {
				product *= ints.FloorDiv(a.dividend.at(variables), a.divisor)
			}
		}
		sum += product
	}
	return sum
}

func (p polynomial) isConstant() bool { return len(p) == 0 || len(p[0].atoms) == 0 }

// rises reports whether no variable can lower p by growing. Atoms never fall, and are never negative.
func (p polynomial) rises() bool {
	return !slices.ContainsFunc(p, func(t term) bool { return len(t.atoms) > 0 && t.factor < 0 })
}

// uses reports whether p depends on a variable.
func (p polynomial) uses(variable *atom) bool {
	for _, t := range p {
		for _, a := range t.atoms {
			if a == variable || a.dividend.uses(variable) {
				return true
			}
		}
	}
	return false
}

// key is equal for equal polynomials of one table.
func (p polynomial) key() string {
	var key []byte
	for _, t := range p {
		key = strconv.AppendInt(append(key, '+'), int64(t.factor), 10)
		for _, a := range t.atoms {
			key = strconv.AppendInt(append(key, '*'), int64(a.id), 10)
		}
	}
	return string(key)
}

// String gives text such as "2*seq + (width + 1)/2 - 1", where a division rounds down.
func (p polynomial) String() string {
	var terms []string
	for _, t := range p {
		var factors []string
		if t.factor != 1 || len(t.atoms) == 0 {
			factors = append(factors, strconv.Itoa(t.factor))
		}
		for _, a := range t.atoms {
			factors = append(factors, a.text(len(t.atoms) > 1 || t.factor != 1))
		}
		terms = append(terms, strings.Join(factors, "*"))
	}
	return strings.ReplaceAll(strings.Join(terms, " + "), "+ -", "- ")
}

func (a *atom) text(inProduct bool) string {
	if a.divisor == 0 {
		return a.name
	}
	text := a.dividend.String()
	if len(a.dividend) > 1 {
		text = "(" + text + ")"
	}
	text += "/" + strconv.Itoa(a.divisor)
	if inProduct {
		return "(" + text + ")"
	}
	return text
}
