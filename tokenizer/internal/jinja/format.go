package jinja

import (
	"strconv"
	"strings"
)

// printf is Python's % on a string, for the conversions s, r, d, i, x and f.
func (m *machine) printf(pattern text, operand any) text {
	values := arguments{machine: m, positional: []any{operand}}
	if l, ok := operand.(*list); ok && l.tuple {
		values.positional = l.items
	}
	b := m.builder()
	for used := 0; ; {
		start := m.find(pattern, literal("%"))
		if start < 0 {
			b.write(pattern)
			return b.text()
		}
		b.write(pattern.slice(0, start))
		spec := pattern.s[start+1:]
		var value any = missing{}
		if strings.HasPrefix(spec, "(") {
			name, rest, _ := strings.Cut(spec[1:], ")")
			value, spec = m.item(operand, literal(name)), rest
		}
		end := len(spec) - len(strings.TrimLeft(spec, "-.0123456789"))
		if end == len(spec) {
			panic(failf("the format %.40q is incomplete", pattern.s[start:]))
		}
		m.scan(end)
		pattern = pattern.from(len(pattern.s) - len(spec) + end + 1)
		if spec[end] == '%' {
			b.writeString("%")
			continue
		}
		if is[missing](value) {
			value = values.required(used, "of a format")
			used++
		}
		b.write(m.convert(value, spec[:end], spec[end]))
	}
}

// convert formats one value. Its layout is like "-8.2".
func (m *machine) convert(value any, layout string, verb byte) text {
	const defaultDigits = 6
	width, digits, hasDigits := strings.Cut(strings.TrimPrefix(layout, "-"), ".")
	precision := layoutNumber(digits)
	var t text
	switch verb {
	case 's':
		t = m.str(value)
		if hasDigits {
			t = t.slice(0, t.offset(position(precision, m.length(t))))
		}
	case 'r':
		t = m.repr(value)
	case 'd', 'i':
		t = m.str(truncated(value))
	case 'x':
		t = literal(strconv.FormatInt(integer(value), 16))
	case 'f':
		if !hasDigits {
			precision = defaultDigits
		}
		m.allocate(precision, 2)
		t = literal(strconv.FormatFloat(number(value), 'f', int(precision), 64))
	default:
		panic(failf("the conversion %q is not supported", verb))
	}
	columns := layoutNumber(width)
	switch {
	case strings.HasPrefix(layout, "-"):
		return m.pad(t, columns, '<', literal(" "))
	case !strings.HasPrefix(width, "0") || is[text](value):
		return m.pad(t, columns, '>', literal(" "))
	case strings.HasPrefix(t.s, "-"):
		return m.concat(t.slice(0, 1), m.pad(t.from(1), columns-1, '>', literal("0")))
	}
	return m.pad(t, columns, '>', literal("0"))
}

func layoutNumber(digits string) int64 {
	n, err := strconv.ParseUint("0"+digits, 10, 63)
	if err != nil {
		panic(failf("the width or precision %.40q is not supported", digits))
	}
	return int64(n)
}

// format is Python's str.format. A field may have a name or a position, and a layout such as 02d or .1f.
func format(pattern text, a arguments) any {
	b := a.builder()
	for used := 0; ; {
		start := strings.IndexAny(pattern.s, "{}")
		if start < 0 {
			b.write(pattern)
			return b.text()
		}
		a.step(1)
		b.write(pattern.slice(0, start))
		pattern = pattern.from(start)
		if strings.HasPrefix(pattern.s, "{{") || strings.HasPrefix(pattern.s, "}}") {
			b.write(pattern.slice(0, 1))
			pattern = pattern.from(2)
			continue
		}
		end := a.find(pattern, literal("}"))
		if end <= 0 {
			panic(failf("a format has an unmatched brace"))
		}
		name, spec, _ := strings.Cut(pattern.s[1:end], ":")
		pattern = pattern.from(end + 1)
		index, err := strconv.Atoi(name)
		if name == "" {
			index = used
			used++
		} else if err != nil || index < 0 {
			index = len(a.positional)
		}
		value := a.required(index, name)
		switch {
		case spec == "":
			b.write(a.str(value))
		case is[text](value):
			b.write(a.convert(value, "-"+strings.TrimSuffix(spec, "s"), 's'))
		default:
			b.write(a.convert(value, spec[:len(spec)-1], spec[len(spec)-1]))
		}
	}
}
