package ir

import (
	"sync"
	"sync/atomic"
)

// Scope is the time in which a function is being differentiated. A node that depends on one of
// its variables keeps its arguments until the scope closes, even if it is evaluated or ended.
type Scope struct {
	Start Moment

	closed atomic.Bool
	mu     sync.Mutex
	kept   []*Cell
}

// OpenScope starts a scope, which the caller must Close.
func OpenScope() *Scope { return &Scope{Start: Now()} }

// Variable returns a new node with x's value.
func (s *Scope) Variable(x *Node) *Node {
	n := Alias(x)
	n.scope = outermost(n.scope, s)
	return n
}

// Close lets the nodes that were evaluated meanwhile drop their arguments.
func (s *Scope) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed.Store(true)
	for _, c := range s.kept {
		for dropped := false; !dropped; {
			old := c.state.Load()
			dropped = c.state.CompareAndSwap(old, &state{buffer: old.buffer, ended: old.ended})
		}
	}
	s.kept = nil
}

func (s *Scope) open() bool { return s != nil && !s.closed.Load() }

// outermost returns whichever of two scopes will close last. The first is open or nil.
func outermost(a, b *Scope) *Scope {
	if b.open() && (a == nil || b.Start < a.Start) {
		return b
	}
	return a
}

// Watched reports whether n depends on a variable of an open scope.
func (n *Node) Watched() bool { return n.scope.open() }

// settle replaces old by a state with a buffer or an end, unless another goroutine has replaced it first.
func (c *Cell) settle(old, next *state) bool {
	if s := c.node.scope; s.open() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.open() {
			next = &state{args: old.args, buffer: next.buffer, ended: next.ended}
			s.kept = append(s.kept, c)
		}
	}
	return c.state.CompareAndSwap(old, next)
}
