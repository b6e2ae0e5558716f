package jinja

type forLoop struct {
	assign           target
	items, condition expression
	body, otherwise  statement
	recursive        bool
}

// A loop is the value of the variable of that name.
type loop struct {
	items   []any
	index   int
	depth   int
	changed *list    // the last arguments of loop.changed
	recurse function // nil unless the loop is recursive
}

func (p *parser) forStatement() statement {
	f := &forLoop{assign: p.targets(), otherwise: sequence(nil)}
	p.expect("in")
	f.items = p.tuple(p.or)
	if p.accept("if") {
		f.condition = p.expression()
	}
	f.recursive = p.accept("recursive")
	inLoop := p.inLoop
	p.inLoop = true
	body, end := p.block("for", "else", "endfor")
	f.body, p.inLoop = body, inLoop
	if end == "else" {
		f.otherwise, _ = p.block("for", "endfor")
	}
	return func(s *scope, out *builder) flow { return f.run(s, out, s.eval(f.items), 0) }
}

func (f *forLoop) run(s *scope, out *builder, items any, depth int) flow {
	state := &loop{items: f.selected(s, items), depth: depth}
	if len(state.items) == 0 {
		return s.child().run(f.otherwise, out)
	}
	if f.recursive {
		s.retain()
		state.recurse = func(a arguments) any {
			inner := s.builder()
			f.run(s, inner, a.required(0, "iterable"), depth+1)
			return inner.text()
		}
	}
	for i, item := range state.items {
		state.index = i
		turn := s.child()
		turn.set("loop", state)
		f.assign(turn, item)
		if turn.run(f.body, out) == flowBreak {
			break
		}
	}
	return flowNext
}

// selected returns the items that meet the loop's condition.
func (f *forLoop) selected(s *scope, items any) []any {
	if f.condition == nil {
		return s.elements(items)
	}
	kept, inner := s.list(), s.child()
	for _, item := range s.elements(items) {
		f.assign(inner, item)
		if truth(inner.eval(f.condition)) {
			s.push(kept, item)
		}
	}
	return kept.items
}

func (l *loop) attribute(name string) any {
	switch name {
	case "index":
		return int64(l.index + 1)
	case "index0":
		return int64(l.index)
	case "revindex":
		return int64(len(l.items) - l.index)
	case "revindex0":
		return int64(len(l.items) - l.index - 1)
	case "depth":
		return int64(l.depth + 1)
	case "depth0":
		return int64(l.depth)
	case "length":
		return int64(len(l.items))
	case "first":
		return l.index == 0
	case "last":
		return l.index == len(l.items)-1
	case "previtem":
		return itemAt(l.items, l.index-1)
	case "nextitem":
		return itemAt(l.items, l.index+1)
	case "cycle":
		return function(func(a arguments) any { return itemAt(a.positional, l.index%max(1, len(a.positional))) })
	case "changed":
		return function(func(a arguments) any {
			before := l.changed
			l.changed = a.tuple(a.positional...)
			return before == nil || !a.equal(before, l.changed)
		})
	}
	return undefined(name)
}
