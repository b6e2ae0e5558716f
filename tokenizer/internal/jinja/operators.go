package jinja

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

func (m *machine) operate(left any, operator string, right any) any {
	if operator == "~" {
		return m.concat(m.str(left), m.str(right))
	}
	if is[int64](left) && operator == "*" && (is[text](right) || is[*list](right)) {
		left, right = right, left
	}
	switch left := left.(type) {
	case text:
		switch operator {
		case "+":
			return m.concat(left, as[text](right))
		case "*":
			return m.repeat(left, integer(right))
		case "%":
			return m.printf(left, right)
		}
	case *list:
		switch operator {
		case "+":
			return m.joinLists(left, as[*list](right))
		case "*":
			return m.repeatList(left, integer(right))
		}
	}
	x, y := number(left), number(right)
	if y == 0 && (operator == "/" || operator == "//" || operator == "%") {
		panic(failf("division by zero"))
	}
	approximate := floatArithmetic(x, operator, y)
	if is[float64](left) || is[float64](right) || operator == "/" || operator == "**" && y < 0 {
		return approximate
	}
	if math.Abs(approximate) >= math.MaxInt64 {
		panic(failf("an integer does not fit in 64 bits"))
	}
	return intArithmetic(integer(left), operator, integer(right))
}

func integer(value any) int64 {
	i, ok := toInt(value)
	if !ok {
		panic(mismatch(value, "int"))
	}
	return i
}

func number(value any) float64 {
	f, ok := toFloat(value)
	if !ok {
		panic(mismatch(value, "a number"))
	}
	return f
}

func floatArithmetic(x float64, operator string, y float64) float64 {
	switch operator {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	case "//":
		return math.Floor(x / y)
	case "%":
		return x - y*math.Floor(x/y)
	}
	return math.Pow(x, y)
}

func intArithmetic(x int64, operator string, y int64) int64 {
	switch operator {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "//":
		if x%y != 0 && (x < 0) != (y < 0) {
			return x/y - 1
		}
		return x / y
	case "%":
		return x - y*intArithmetic(x, "//", y)
	}
	power := int64(1)
	for ; y > 0; y /= 2 {
		if y%2 == 1 {
			power *= x
		}
		x *= x
	}
	return power
}

func (m *machine) joinLists(left, right *list) *list {
	m.allocate(int64(1+len(left.items)+len(right.items)), itemBytes/2) // the values are shared
	return &list{slices.Concat(left.items, right.items), left.tuple}
}

func (m *machine) repeatList(l *list, count int64) *list {
	if count <= 0 || len(l.items) == 0 {
		return m.list()
	}
	m.allocate(count, itemBytes*len(l.items))
	return &list{slices.Repeat(l.items, int(count)), l.tuple}
}

// holds evaluates a comparison.
func (m *machine) holds(left any, operator string, right any) bool {
	switch operator {
	case "==":
		return m.equal(left, right)
	case "!=":
		return !m.equal(left, right)
	case "in":
		return m.contains(right, left)
	case "not in":
		return !m.contains(right, left)
	case "<":
		return m.compare(left, right) < 0
	case "<=":
		return m.compare(left, right) <= 0
	case ">":
		return m.compare(left, right) > 0
	}
	return m.compare(left, right) >= 0
}

func (m *machine) equal(left, right any) bool {
	m.enter()
	defer m.leave()
	switch left := left.(type) {
	case undefined:
		return is[undefined](right)
	case function:
		return false
	case text:
		other, ok := right.(text)
		return ok && len(left.s) == len(other.s) && m.compare(left, other) == 0
	case *list:
		other, ok := right.(*list)
		return ok && left.tuple == other.tuple && slices.EqualFunc(left.items, other.items, m.equal)
	case *dict:
		other, ok := right.(*dict)
		return ok && m.equalDicts(left, other)
	case bool, int64, float64:
		_, ok := toFloat(right)
		return ok && m.compare(left, right) == 0
	}
	return left == right
}

func (m *machine) equalDicts(left, right *dict) bool {
	for i, key := range left.keys {
		value, ok := m.get(right, key)
		if !ok || !m.equal(left.values[i], value) {
			return false
		}
	}
	return len(left.keys) == len(right.keys)
}

func (m *machine) compare(left, right any) int {
	m.enter()
	defer m.leave()
	switch left := left.(type) {
	case text:
		m.scan(len(left.s))
		return cmp.Compare(left.s, as[text](right).s)
	case *list:
		return slices.CompareFunc(left.items, as[*list](right).items, m.compare)
	case int64:
		if other, ok := right.(int64); ok {
			return cmp.Compare(left, other)
		}
	}
	return cmp.Compare(number(left), number(right))
}

func (m *machine) contains(container, item any) bool {
	switch container := container.(type) {
	case text:
		return m.find(container, as[text](item)) >= 0
	case *dict:
		_, ok := m.get(container, item)
		return ok
	}
	return slices.ContainsFunc(m.elements(container), func(other any) bool { return m.equal(item, other) })
}

// find returns the offset of the first part in t, or -1.
func (m *machine) find(t, part text) int {
	i := strings.Index(t.s, part.s)
	if i < 0 {
		m.scan(len(t.s))
	} else {
		m.scan(i + len(part.s))
	}
	return i
}
