package jinja

import (
	"maps"
	"slices"
)

// arguments are those of one call of a function, a method, a filter or a test.
type arguments struct {
	*machine
	positional []any
	named      *dict // nil if there are none
}

// optional returns the argument at a position or with a name, or else absent.
func (a arguments) optional(position int, name string, absent any) any {
	if position < len(a.positional) {
		return a.positional[position]
	}
	return a.keyword(name, absent)
}

func (a arguments) keyword(name string, absent any) any {
	if a.named != nil {
		if value, ok := a.get(a.named, literal(name)); ok {
			return value
		}
	}
	return absent
}

// missing stands for an argument that was not given, which an undefined one was.
type missing struct{}

func (a arguments) required(position int, name string) any {
	value := a.optional(position, name, missing{})
	if is[missing](value) {
		panic(failf("the argument %s is missing", name))
	}
	return value
}

func (a arguments) firstText(name string) text { return as[text](a.required(0, name)) }

func (a arguments) int(position int, name string, absent int64) int64 {
	value := a.optional(position, name, nil)
	if value == nil {
		return absent
	}
	i, ok := toInt(value)
	if !ok {
		panic(mismatch(value, "an int for "+name))
	}
	return i
}

func (a arguments) flag(position int, name string) bool {
	return truth(a.optional(position, name, false))
}

// after returns the arguments without the first count.
func (a arguments) after(count int) arguments {
	a.positional = a.positional[count:]
	return a
}

func (a *arguments) setNamed(name, value any) {
	if a.named == nil {
		a.named = a.dict()
	}
	a.put(a.named, as[text](name), value)
}

// An argumentList is the code between the brackets of a call.
type argumentList []func(*scope, *arguments)

func (list argumentList) eval(s *scope) arguments {
	a := arguments{machine: s.machine}
	for _, add := range list {
		add(s, &a)
	}
	return a
}

// arguments parses a list in brackets, if there is one.
func (p *parser) arguments() argumentList {
	var list argumentList
	if p.accept("(") {
		p.separated(")", func() { list = append(list, p.argument()) })
	}
	return list
}

func (p *parser) argument() func(*scope, *arguments) {
	switch {
	case p.accept("*"):
		value := p.expression()
		return func(s *scope, a *arguments) { a.positional = append(a.positional, s.copyOf(s.eval(value)).items...) }
	case p.accept("**"):
		value := p.expression()
		return func(s *scope, a *arguments) {
			d := as[*dict](s.eval(value))
			for i, key := range d.keys {
				a.setNamed(key, d.values[i])
			}
		}
	case p.peek().kind == tokenName && p.at(p.peek().value, "="):
		name := literal(p.name())
		p.expect("=")
		value := p.expression()
		return func(s *scope, a *arguments) { a.setNamed(name, s.eval(value)) }
	}
	return positional(p.expression())
}

func positional(value expression) func(*scope, *arguments) {
	return func(s *scope, a *arguments) { a.positional = append(a.positional, s.eval(value)) }
}

func call(callee any, a arguments) any {
	if l, ok := callee.(*loop); ok && l.recurse != nil {
		return l.recurse(a)
	}
	return as[function](callee)(a)
}

type macro struct {
	name       string
	parameters []string
	defaults   []expression
	body       statement

	// A macro takes further arguments if it reads varargs or kwargs. These are the names that they get.
	varargs, kwargs string
}

func (p *parser) macroStatement() statement {
	m := &macro{name: p.name()}
	p.expect("(")
	p.separated(")", func() { p.parameter(m) })
	p.macroBody(m, "macro")
	return func(s *scope, _ *builder) flow {
		s.set(m.name, m.closure(s))
		return flowNext
	}
}

func (p *parser) callStatement() statement {
	caller := &macro{name: "caller"}
	if p.accept("(") {
		p.separated(")", func() { p.parameter(caller) })
	}
	callee, list := p.primary(), p.arguments()
	p.macroBody(caller, "call")
	return output(func(s *scope) any {
		a := list.eval(s)
		a.setNamed(literal(caller.name), caller.closure(s))
		return call(s.eval(callee), a)
	})
}

func (p *parser) parameter(m *macro) {
	switch {
	case p.accept("*"):
		m.varargs = p.name()
	case p.accept("**"):
		m.kwargs = p.name()
	default:
		name := p.name()
		value := constant(undefined(name))
		if p.accept("=") {
			value = p.expression()
		}
		m.parameters = append(m.parameters, name)
		m.defaults = append(m.defaults, value)
	}
}

func (p *parser) macroBody(m *macro, block string) {
	outer := p.names
	p.names = map[string]bool{}
	m.body = p.closedBlock(block)
	if p.names["varargs"] && m.varargs == "" && !slices.Contains(m.parameters, "varargs") {
		m.varargs = "varargs"
	}
	if p.names["kwargs"] && m.kwargs == "" && !slices.Contains(m.parameters, "kwargs") {
		m.kwargs = "kwargs"
	}
	if outer != nil {
		maps.Copy(outer, p.names)
	}
	p.names = outer
}

func (m *macro) closure(s *scope) function {
	s.retain()
	return func(a arguments) any {
		s.macroDepth++
		if s.macroDepth > maxNesting {
			panic(failf("macros nest more than %d deep", maxNesting))
		}
		inner := s.child()
		m.bindFurther(inner, a)
		for i, name := range m.parameters {
			value := a.optional(i, name, missing{})
			if is[missing](value) {
				value = inner.eval(m.defaults[i])
			}
			inner.set(name, value)
		}
		result := inner.capture(m.body)
		s.macroDepth--
		return result
	}
}

// bindFurther sets the variables for the arguments that are not parameters.
func (m *macro) bindFurther(s *scope, a arguments) {
	filled := min(len(a.positional), len(m.parameters))
	if m.varargs != "" {
		s.set(m.varargs, s.tuple(a.positional[filled:]...))
	} else if filled < len(a.positional) {
		panic(failf("macro %s takes at most %d arguments", m.name, len(m.parameters)))
	}
	var further *dict
	if m.kwargs != "" {
		further = s.dict()
		s.set(m.kwargs, further)
	}
	if a.named == nil {
		return
	}
	for i, key := range a.named.keys {
		s.step(int64(len(m.parameters)))
		switch name := as[text](key).s; {
		case slices.Contains(m.parameters[filled:], name):
		case name == "caller":
			s.set(name, a.named.values[i])
		case further != nil:
			s.put(further, key, a.named.values[i])
		default:
			panic(failf("macro %s takes no argument %.40q", m.name, name))
		}
	}
}
