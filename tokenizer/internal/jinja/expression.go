package jinja

import (
	"strconv"
	"strings"
)

func constant(value any) expression { return func(*scope) any { return value } }

// tuple parses one item, or several with commas between them.
func (p *parser) tuple(item func() expression) expression {
	items := []expression{item()}
	if !p.at(",") {
		return items[0]
	}
	for p.accept(",") && !p.atAny(")", "}}", "%}") {
		items = append(items, item())
	}
	return func(s *scope) any { return s.tuple(s.evalAll(items)...) }
}

func (p *parser) expression() expression {
	p.enter()
	defer p.leave()
	result := p.or()
	for p.accept("if") {
		value, condition, otherwise := result, p.or(), constant(undefined("else"))
		if p.accept("else") {
			otherwise = p.expression()
		}
		result = func(s *scope) any {
			if truth(s.eval(condition)) {
				return s.eval(value)
			}
			return s.eval(otherwise)
		}
	}
	return result
}

func (p *parser) or() expression  { return p.shortCircuit("or", true, p.and) }
func (p *parser) and() expression { return p.shortCircuit("and", false, p.not) }

func (p *parser) shortCircuit(keyword string, decisive bool, operand func() expression) expression {
	result := operand()
	for p.accept(keyword) {
		left, right := result, operand()
		result = func(s *scope) any {
			if value := s.eval(left); truth(value) == decisive {
				return value
			}
			return s.eval(right)
		}
	}
	return result
}

func (p *parser) not() expression {
	if !p.accept("not") {
		return p.comparison()
	}
	p.enter()
	defer p.leave()
	return negation(p.not())
}

func negation(e expression) expression { return func(s *scope) any { return !truth(s.eval(e)) } }

// comparison parses a chain such as a < b <= c.
func (p *parser) comparison() expression {
	first := p.binary(0)
	var operators []string
	var operands []expression
	for p.atAny("==", "!=", "<", "<=", ">", ">=", "in") || p.at("not", "in") {
		if p.accept("not", "in") {
			operators = append(operators, "not in")
		} else {
			operators = append(operators, p.next().value)
		}
		operands = append(operands, p.binary(0))
	}
	if operators == nil {
		return first
	}
	return func(s *scope) any {
		left := s.eval(first)
		for i, operator := range operators {
			right := s.eval(operands[i])
			if !s.holds(left, operator, right) {
				return false
			}
			left = right
		}
		return true
	}
}

// binaryOperators are listed from the loosest to the tightest.
var binaryOperators = [][]string{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

func (p *parser) binary(level int) expression {
	if level == len(binaryOperators) {
		return p.filtered(p.unary())
	}
	result := p.binary(level + 1)
	for p.atAny(binaryOperators[level]...) {
		left, operator := result, p.next().value
		right := p.binary(level + 1)
		result = func(s *scope) any { return s.operate(s.eval(left), operator, s.eval(right)) }
	}
	return result
}

func (p *parser) unary() expression {
	if !p.atAny("-", "+") {
		return p.postfix(p.primary())
	}
	p.enter()
	defer p.leave()
	operator := p.next().value
	operand := p.unary()
	return func(s *scope) any { return s.operate(int64(0), operator, s.eval(operand)) }
}

var keywordValues = map[string]any{"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil}

func (p *parser) primary() expression {
	switch kind := p.peek().kind; {
	case kind == tokenName:
		name := p.name()
		if value, ok := keywordValues[name]; ok {
			return constant(value)
		}
		if p.names != nil {
			p.names[name] = true
		}
		return func(s *scope) any { return s.lookup(name) }
	case kind == tokenNumber:
		return constant(p.number())
	case kind == tokenString:
		var joined strings.Builder
		for p.peek().kind == tokenString {
			joined.WriteString(unquote(p.next().value))
		}
		return constant(literal(joined.String()))
	case p.accept("(", ")"):
		return func(s *scope) any { return s.tuple() }
	case p.accept("("):
		inner := p.tuple(p.expression)
		p.expect(")")
		return inner
	case p.accept("["):
		var items []expression
		p.separated("]", func() { items = append(items, p.expression()) })
		return func(s *scope) any { return s.list(s.evalAll(items)...) }
	case p.accept("{"):
		return p.dictLiteral()
	}
	panic(p.unexpected("an expression"))
}

func (p *parser) number() any {
	t := p.next()
	digits := strings.ReplaceAll(t.value, "_", "")
	var value any
	var err error
	if strings.ContainsAny(digits, ".eE") {
		value, err = strconv.ParseFloat(digits, 64)
	} else {
		value, err = strconv.ParseInt(digits, 10, 64)
	}
	if err != nil {
		panic(failf("line %d: the number %.40s is too large", t.line, t.value))
	}
	return value
}

func (p *parser) dictLiteral() expression {
	var keys, values []expression
	p.separated("}", func() {
		keys = append(keys, p.expression())
		p.expect(":")
		values = append(values, p.expression())
	})
	return func(s *scope) any {
		d := s.dict()
		for i, key := range keys {
			s.put(d, s.eval(key), s.eval(values[i]))
		}
		return d
	}
}

// postfix parses the attributes, subscripts and calls after a value.
func (p *parser) postfix(result expression) expression {
	for {
		operand := result
		switch {
		case p.accept("."):
			result = p.attribute(operand)
		case p.accept("["):
			result = p.subscript(operand)
			p.expect("]")
		case p.at("("):
			list := p.arguments()
			result = func(s *scope) any { return call(s.eval(operand), list.eval(s)) }
		default:
			return result
		}
	}
}

func (p *parser) attribute(operand expression) expression {
	if p.peek().kind == tokenNumber {
		index := p.number()
		return func(s *scope) any { return s.item(s.eval(operand), index) }
	}
	name := p.name()
	return func(s *scope) any { return s.attribute(s.eval(operand), name) }
}

func (p *parser) subscript(operand expression) expression {
	bound := func() expression {
		if p.atAny(":", "]") {
			return constant(nil)
		}
		return p.expression()
	}
	start := bound()
	if !p.accept(":") {
		return func(s *scope) any { return s.item(s.eval(operand), s.eval(start)) }
	}
	stop := bound()
	p.accept(":")
	bounds := argumentList{positional(start), positional(stop), positional(bound())}
	return func(s *scope) any { return slice(s.eval(operand), bounds.eval(s)) }
}

// filtered parses the filters and tests after a value.
func (p *parser) filtered(result expression) expression {
	for {
		switch {
		case p.accept("|"):
			result = p.filter(result)
		case p.accept("is", "not"):
			result = negation(p.test(result))
		case p.accept("is"):
			result = p.test(result)
		default:
			return result
		}
	}
}

// filter leaves an unknown name to fail when it is reached, since Jinja allows one in a branch that is not taken.
func (p *parser) filter(operand expression) expression {
	name, list := p.name(), p.arguments()
	return func(s *scope) any { return applyFilter(name, s.eval(operand), list.eval(s)) }
}

func (p *parser) test(operand expression) expression {
	name := p.name()
	var list argumentList
	switch {
	case p.at("("):
		list = p.arguments()
	case p.atAny("else", "or", "and", "if", "is"):
	case p.peek().kind != tokenSymbol || p.atAny("[", "{"): // as in "is sameas true"
		list = argumentList{positional(p.postfix(p.primary()))}
	}
	return func(s *scope) any { return applyTest(name, s.eval(operand), list.eval(s)) }
}
