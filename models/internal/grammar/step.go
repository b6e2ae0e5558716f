package grammar

import "math"

const unbounded = math.MaxInt32

type nodeKind uint8

const (
	endNode     nodeKind = iota // follows the whole text
	rootNode                    // a JSON text: perhaps a space, then rest
	literalNode                 // a constant
	stringNode                  // text in quotation marks, with escapes
	bareNode                    // text as it is: a number, or the match of a regular expression
	arrayNode
	objectNode
)

// A node is one form of a value.
type node struct {
	kind    nodeKind
	id      int32
	literal string
	text    *text

	prefix             []*choice
	minItems, maxItems int32
	properties         []property
	mustPass           int32   // the properties up to the last that is required
	otherKey           *choice // the keys that are not in properties, or nil for none
	rest               *choice // the items after prefix, or the values of the other keys
}

type property struct {
	key      string // as JSON
	value    *choice
	required bool
}

// A choice is the forms that a value may take.
type choice struct{ nodes []*node }

type phase uint8

const (
	starting phase = iota

	afterOpen
	afterComma
	afterValue
	inKey
	afterKey
	afterColon

	betweenCharacters
	afterBackslash
	inHex     // \u and its digits
	inUTF8    // in a character that may yet decide the next state
	skipHex   // the rest of a character, when all its endings lead to the same state
	skipUTF8  // likewise
	afterLead // after the first byte of a character
)

func (a *automaton) keep(t thread) { a.out = append(a.out, t) }

func (a *automaton) finish(t thread) { a.out = append(a.out, t.caller.threads...) }

// step adds to a.out the threads that t becomes by reading b.
func (a *automaton) step(t thread, b byte) {
	switch n := t.node; n.kind {
	case rootNode:
		if b == ' ' && t.at == 0 {
			t.at++
			a.keep(t)
		}
		a.enter(n.rest, b, func() *state { return t.caller })
	case literalNode:
		if n.literal[t.at] != b {
			return
		}
		t.at++
		if int(t.at) == len(n.literal) {
			a.finish(t)
		} else {
			a.keep(t)
		}
	case stringNode:
		a.stepString(t, b)
	case bareNode:
		a.stepBare(t, b)
	case arrayNode:
		a.stepArray(t, b)
	case objectNode:
		a.stepObject(t, b)
	}
}

// enter starts a value with b. Most bytes start none, so the caller is made only if it is needed.
func (a *automaton) enter(c *choice, b byte, caller func() *state) {
	var made *state
	for _, n := range c.nodes {
		if !n.mayStartWith(b) {
			continue
		}
		if made == nil {
			made = caller()
		}
		a.step(thread{frame{node: n}, made}, b)
	}
}

func (n *node) mayStartWith(b byte) bool {
	switch n.kind {
	case literalNode:
		return b == n.literal[0]
	case stringNode:
		return b == '"'
	case arrayNode:
		return b == '['
	case objectNode:
		return b == '{'
	}
	return b == '-' || '0' <= b && b <= '9'
}

// call starts a value with b, after which t goes on in the given phase.
func (a *automaton) call(c *choice, b byte, t thread, then phase) {
	a.enter(c, b, func() *state { return a.intern([]thread{t.in(then)}) })
}

func (t thread) in(p phase) thread {
	t.phase, t.at = p, 0
	return t
}

// space reads the white space between items: one space, or a line feed and an indent.
func (a *automaton) space(t thread, b byte) {
	switch {
	case t.at == 0 && b == ' ':
		t.at = maxIndent + 1
	case t.at == 0 && b == '\n', t.at > 0 && t.at <= maxIndent && (b == ' ' || b == '\t'):
		t.at++
	default:
		return
	}
	a.keep(t)
}

func (n *node) item(i int32) *choice {
	if int(i) < len(n.prefix) {
		return n.prefix[i]
	}
	return n.rest
}

func (a *automaton) stepArray(t thread, b byte) {
	n := t.node
	if t.phase == starting {
		a.keep(t.in(afterOpen))
		return
	}
	mayClose := t.phase != afterComma && t.count >= n.minItems
	if mayClose || t.phase != afterValue {
		a.space(t, b)
	}
	switch {
	case b == ']' && mayClose:
		a.finish(t)
	case t.count == n.maxItems:
	case t.phase != afterValue:
		item := n.item(t.count)
		if n.maxItems != unbounded || t.count < max(n.minItems, int32(len(n.prefix))) {
			t.count++
		}
		a.call(item, b, t, afterValue)
	case b == ',' && t.at == 0:
		a.keep(t.in(afterComma))
	}
}

// In an object, count is the property being read or the first that may come next. Other keys come after them all.
func (a *automaton) stepObject(t thread, b byte) {
	n := t.node
	listed := int(t.count) < len(n.properties)
	switch t.phase {
	case starting:
		a.keep(t.in(afterOpen))
	case inKey:
		key := n.properties[t.count].key
		if key[t.at] != b {
			return
		}
		t.at++
		if int(t.at) == len(key) {
			t = t.in(afterKey)
		}
		a.keep(t)
	case afterKey:
		if b == ':' {
			a.keep(t.in(afterColon))
		}
	case afterColon:
		switch {
		case b == ' ' && t.at == 0:
			t.at++
			a.keep(t)
		case listed:
			t.count++
			a.call(n.properties[t.count-1].value, b, t, afterValue)
		default:
			a.call(n.rest, b, t, afterValue)
		}
	default:
		mayClose := t.phase != afterComma && t.count >= n.mustPass
		if mayClose || t.phase != afterValue {
			a.space(t, b)
		}
		switch {
		case b == '}' && mayClose:
			a.finish(t)
		case b == '"' && t.phase != afterValue:
			a.startKey(t)
		case b == ',' && t.phase == afterValue && t.at == 0 && (listed || n.otherKey != nil):
			a.keep(t.in(afterComma))
		}
	}
}

func (a *automaton) startKey(t thread) {
	t.phase, t.at = inKey, 1
	for ; int(t.count) < len(t.node.properties); t.count++ {
		a.keep(t)
		if t.node.properties[t.count].required {
			return
		}
	}
	if t.node.otherKey != nil {
		a.call(t.node.otherKey, '"', t, afterKey)
	}
}
