package jinja

import "slices"

// body parses statements up to one of the keywords that end the named block, and returns that keyword too.
func (p *parser) body(block string, ends ...string) (statement, string) {
	p.enter()
	defer p.leave()
	var statements []statement
	for {
		t := p.next()
		switch {
		case t.kind == tokenEOF && block != "":
			panic(failf("unclosed %s", block))
		case t.kind == tokenEOF:
			return sequence(statements), ""
		case t.kind == tokenText && t.value == "":
		case t.kind == tokenText:
			statements = append(statements, output(constant(literal(t.value))))
		case t.value == "{{":
			statements = append(statements, output(p.tuple(p.expression)))
			p.expect("}}")
		case slices.Contains(ends, p.peek().value):
			return sequence(statements), p.name()
		default:
			statements = append(statements, p.statement())
			p.expect("%}")
		}
	}
}

// block parses the end of the current tag, and then a body.
func (p *parser) block(name string, ends ...string) (statement, string) {
	p.accept(":")
	p.expect("%}")
	return p.body(name, ends...)
}

// closedBlock parses a block whose text is captured, and which break and continue therefore cannot leave.
func (p *parser) closedBlock(name string) statement {
	inLoop := p.inLoop
	p.inLoop = false
	body, _ := p.block(name, "end"+name)
	p.inLoop = inLoop
	return body
}

func sequence(statements []statement) statement {
	return func(s *scope, out *builder) flow {
		for _, next := range statements {
			if ending := s.run(next, out); ending != flowNext {
				return ending
			}
		}
		return flowNext
	}
}

func output(e expression) statement {
	return func(s *scope, out *builder) flow {
		out.write(s.str(s.eval(e)))
		return flowNext
	}
}

func (p *parser) statement() statement {
	line := p.peek().line
	switch keyword := p.name(); keyword {
	case "if":
		return p.ifStatement()
	case "for":
		return p.forStatement()
	case "set":
		return p.setStatement()
	case "macro":
		return p.macroStatement()
	case "call":
		return p.callStatement()
	case "with":
		return p.withStatement()
	case "filter":
		return output(p.capturedBlock(keyword, true))
	case "generation": // transformers' mark on the assistant's text
		return output(p.capturedBlock(keyword, false))
	case "break", "continue":
		if !p.inLoop {
			panic(failf("line %d: %s is outside a loop", line, keyword))
		}
		ending := flowBreak
		if keyword == "continue" {
			ending = flowContinue
		}
		return func(*scope, *builder) flow { return ending }
	default:
		panic(failf("line %d: unexpected tag %.40q", line, keyword))
	}
}

func (p *parser) ifStatement() statement {
	var conditions []expression
	var bodies []statement
	for keyword := "elif"; keyword != "endif"; {
		condition, ends := constant(true), []string{"endif"}
		if keyword == "elif" {
			condition, ends = p.tuple(p.expression), []string{"elif", "else", "endif"}
		}
		var body statement
		body, keyword = p.block("if", ends...)
		conditions = append(conditions, condition)
		bodies = append(bodies, body)
	}
	return func(s *scope, out *builder) flow {
		for i, condition := range conditions {
			if truth(s.eval(condition)) {
				return s.run(bodies[i], out)
			}
		}
		return flowNext
	}
}

// capturedBlock parses a block as an expression, with any filters that its tag names.
func (p *parser) capturedBlock(name string, startsWithFilter bool) expression {
	var body statement
	value := expression(func(s *scope) any { return s.child().capture(body) })
	for startsWithFilter || p.accept("|") {
		value = p.filter(value)
		startsWithFilter = false
	}
	body = p.closedBlock(name)
	return value
}

func (p *parser) setStatement() statement {
	assign := p.targets()
	var value expression
	if p.accept("=") {
		value = p.tuple(p.expression)
	} else {
		value = p.capturedBlock("set", false)
	}
	return func(s *scope, _ *builder) flow {
		assign(s, s.eval(value))
		return flowNext
	}
}

func (p *parser) withStatement() statement {
	var targets []target
	var values []expression
	for !p.at("%}") {
		targets = append(targets, p.target())
		p.expect("=")
		values = append(values, p.expression())
		p.accept(",")
	}
	body, _ := p.block("with", "endwith")
	return func(s *scope, out *builder) flow {
		inner := s.child()
		for i, assign := range targets {
			assign(inner, s.eval(values[i]))
		}
		return inner.run(body, out)
	}
}

// A target is the left side of an assignment.
type target func(s *scope, value any)

func (p *parser) targets() target {
	p.enter()
	defer p.leave()
	targets := []target{p.target()}
	if !p.at(",") {
		return targets[0]
	}
	for p.accept(",") && !p.atAny("in", "=", ")") {
		targets = append(targets, p.target())
	}
	return func(s *scope, value any) {
		values := s.elements(value)
		if len(values) != len(targets) {
			panic(failf("cannot unpack %d values into %d names", len(values), len(targets)))
		}
		s.step(int64(len(targets)))
		for i, assign := range targets {
			assign(s, values[i])
		}
	}
}

func (p *parser) target() target {
	if p.accept("(") {
		inner := p.targets()
		p.expect(")")
		return inner
	}
	name := p.name()
	if !p.accept(".") {
		return func(s *scope, value any) { s.set(name, value) }
	}
	attribute := literal(p.name())
	return func(s *scope, value any) { s.put(as[*namespace](s.lookup(name)).attributes, attribute, value) }
}
