package jinja

import "unicode"

func applyTest(name string, value any, a arguments) bool {
	if operator, ok := comparisonTests[name]; ok {
		return a.holds(value, operator, a.required(0, "other"))
	}
	switch name {
	case "defined":
		return !is[undefined](value)
	case "undefined":
		return is[undefined](value)
	case "none":
		return value == nil
	case "true", "false":
		return is[bool](value) && truth(value) == (name == "true")
	case "boolean":
		return is[bool](value)
	case "integer":
		return is[int64](value)
	case "float":
		return is[float64](value)
	case "number":
		return is[bool](value) || is[int64](value) || is[float64](value)
	case "string":
		return is[text](value)
	case "mapping":
		return is[*dict](value)
	case "iterable", "sequence":
		return is[text](value) || is[*list](value) || is[*dict](value) || is[undefined](value)
	case "callable":
		return is[function](value) || is[undefined](value)
	case "even":
		return a.equal(a.operate(value, "%", int64(2)), int64(0))
	case "odd":
		return a.equal(a.operate(value, "%", int64(2)), int64(1))
	case "divisibleby":
		return a.equal(a.operate(value, "%", a.required(0, "num")), int64(0))
	case "lower":
		return a.hasOneCase(a.str(value), unicode.IsLower, unicode.IsUpper)
	case "upper":
		return a.hasOneCase(a.str(value), unicode.IsUpper, unicode.IsLower)
	case "sameas":
		return a.identical(value, a.required(0, "other"))
	}
	panic(failf("there is no test named %.40q", name))
}

var comparisonTests = map[string]string{
	"eq": "==", "equalto": "==", "==": "==", "ne": "!=", "!=": "!=", "in": "in",
	"lt": "<", "lessthan": "<", "<": "<", "le": "<=", "<=": "<=",
	"gt": ">", "greaterthan": ">", ">": ">", "ge": ">=", ">=": ">=",
}

// identical is Python's "is", taking equal strings for one object.
func (m *machine) identical(left, right any) bool {
	switch left.(type) {
	case text, function:
		return m.equal(left, right)
	}
	return left == right
}
