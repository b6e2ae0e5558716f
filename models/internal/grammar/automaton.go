package grammar

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// A frame is a place in a node.
type frame struct {
	node    *node
	phase   phase
	digits  int8  // of a character: UTF-8 continuation bytes or hexadecimal digits still to come
	at      int32 // a DFA's state, a literal's or key's offset, or how much white space was read
	count   int32 // characters, items or properties passed
	partial rune  // the bits of the character so far
}

func (f frame) compare(g frame) int {
	return cmp.Or(
		cmp.Compare(f.node.id, g.node.id), cmp.Compare(f.phase, g.phase), cmp.Compare(f.digits, g.digits),
		cmp.Compare(f.at, g.at), cmp.Compare(f.count, g.count), cmp.Compare(f.partial, g.partial))
}

// A thread is one reading of the text so far. Its stack is a graph, as in a GLR parser: the threads of
// caller go on when the node ends. So alternatives that look alike do not multiply with depth.
type thread struct {
	frame
	caller *state
}

// A state is a set of threads. Only next and mask, which are caches, ever change.
type state struct {
	id       uint64
	threads  []thread
	complete bool
	next     *[256]*state // nil entries are not known yet
	mask     bitset
}

var (
	noTransitions = new([256]*state) // shared until a state has one
	dead          = &state{}
)

// An automaton makes states on demand, and forgets them all when they pass maxCacheBytes.
// A state that a Matcher holds stays valid.
type automaton struct {
	states  map[string]*state
	charged []*state
	bytes   int
	lastID  uint64
	key     []byte
	out     []thread // where step leaves its results
}

// endID is the id of the node that follows the text. A root has 0, a schema's nodes more, and classes less.
const endID = -1

func (a *automaton) begin(root *node) *state {
	end := a.intern([]thread{{frame{node: &node{kind: endNode, id: endID}}, dead}})
	return a.intern([]thread{{frame{node: root}, end}})
}

// charge accounts for memory that s is about to hold.
func (a *automaton) charge(s *state, bytes int) {
	if a.bytes+bytes > maxCacheBytes {
		for _, s := range a.charged {
			s.next, s.mask = noTransitions, nil
		}
		a.states, a.charged, a.bytes = nil, nil, 0
	}
	a.bytes += bytes
	a.charged = append(a.charged, s)
}

// intern returns the state with these threads, which it may reorder.
func (a *automaton) intern(threads []thread) *state {
	const stateBytes, threadBytes = 160, 56 // with their share of the map
	if len(threads) == 0 {
		return dead
	}
	slices.SortFunc(threads, func(t, u thread) int {
		return cmp.Or(t.compare(u.frame), cmp.Compare(t.caller.id, u.caller.id))
	})
	threads = slices.Compact(threads)
	a.key = a.key[:0]
	for _, t := range threads {
		for _, field := range [...]int32{t.node.id, int32(t.phase), int32(t.digits), t.at, t.count, t.partial} {
			a.key = binary.AppendVarint(a.key, int64(field))
		}
		a.key = binary.AppendUvarint(a.key, t.caller.id)
	}
	if s := a.states[string(a.key)]; s != nil {
		return s
	}
	a.lastID++
	s := &state{id: a.lastID, threads: slices.Clone(threads), next: noTransitions}
	s.complete = slices.ContainsFunc(threads, func(t thread) bool {
		return t.node.kind == endNode || t.node.kind == bareNode && t.atEndOfText() && t.caller.complete
	})
	a.charge(s, stateBytes+threadBytes*len(threads))
	if a.states == nil {
		a.states = map[string]*state{}
	}
	a.states[string(a.key)] = s
	return s
}

// follow returns the state after a byte.
func (a *automaton) follow(s *state, b byte) *state {
	if to := s.next[b]; to != nil {
		return to
	}
	a.out = a.out[:0]
	for _, t := range s.threads {
		a.step(t, b)
	}
	to := a.intern(a.mergeCallers(a.out))
	if s.next == noTransitions {
		a.charge(s, 8*len(s.next))
		s.next = new([256]*state)
	}
	s.next[b] = to
	return to
}

// mergeCallers leaves one thread for each frame.
func (a *automaton) mergeCallers(threads []thread) []thread {
	slices.SortFunc(threads, func(t, u thread) int { return t.compare(u.frame) })
	merged := threads[:0]
	for len(threads) > 0 {
		t, n := threads[0], 1
		for n < len(threads) && threads[n].frame == t.frame {
			n++
		}
		if n > 1 {
			var callers []thread
			for _, u := range threads[:n] {
				callers = append(callers, u.caller.threads...)
			}
			t.caller = a.intern(callers)
		}
		merged, threads = append(merged, t), threads[n:]
	}
	return merged
}

// forgetLengths returns a state with the mask of s, in which strings that no token can take
// near their maxLength are as short as they may be. Thus their many states share one mask.
func (a *automaton) forgetLengths(s *state, longestToken int) *state {
	threads := slices.Clone(s.threads)
	for i, t := range threads {
		if text := t.node.text; text != nil && int(text.max-t.count) > longestToken+int(text.farthest) {
			threads[i].count = min(t.count, text.min)
		}
	}
	return a.intern(threads)
}
