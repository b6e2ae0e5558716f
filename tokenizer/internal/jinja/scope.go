package jinja

// A scope holds the variables of the template, of one turn of a loop, or of one call of a macro.
type scope struct {
	*machine
	parent    *scope
	variables map[string]any
	retained  bool // by a macro, and so its memory is charged
}

type expression func(*scope) any

type statement func(*scope, *builder) flow

// A flow says how a statement ended.
type flow int

const (
	flowNext flow = iota
	flowBreak
	flowContinue
)

// scopeSteps is the cost of making a scope, next to that of a plain operation.
const scopeSteps = 4

func (s *scope) child() *scope {
	s.step(scopeSteps)
	return &scope{machine: s.machine, parent: s, variables: map[string]any{}}
}

func (s *scope) lookup(name string) any {
	for at := s; at != nil; at = at.parent {
		s.scan(len(name))
		if value, ok := at.variables[name]; ok {
			return value
		}
	}
	if global, ok := globals[name]; ok {
		return global
	}
	return undefined(name)
}

func (s *scope) set(name string, value any) {
	s.scan(len(name))
	if _, present := s.variables[name]; s.retained && !present {
		s.allocate(1, entryBytes)
	}
	s.variables[name] = value
}

// retain charges for the scopes that a macro keeps alive.
func (s *scope) retain() {
	for at := s; at != nil && !at.retained; at = at.parent {
		s.allocate(int64(2+len(at.variables)), entryBytes)
		at.retained = true
	}
}

func (s *scope) eval(e expression) any {
	s.enter()
	value := e(s)
	s.leave()
	return value
}

func (s *scope) evalAll(expressions []expression) []any {
	values := make([]any, len(expressions))
	for i, e := range expressions {
		values[i] = s.eval(e)
	}
	return values
}

func (s *scope) run(body statement, out *builder) flow {
	s.enter()
	ending := body(s, out)
	s.leave()
	return ending
}

// capture returns what body writes.
func (s *scope) capture(body statement) text {
	out := s.builder()
	s.run(body, out)
	return out.text()
}
