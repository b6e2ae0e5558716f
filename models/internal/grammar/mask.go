package grammar

import (
	"fmt"
	"slices"
)

// mask returns the tokens that can follow s. The result is shared, and never changes.
func (g *Grammar) mask(s *state, fresh bool) bitset {
	g.mu.Lock()
	defer g.mu.Unlock()
	a, v := &g.automaton, g.vocabulary
	if fresh {
		if g.freshMask == nil {
			g.freshMask = newBitset(len(v.later))
			v.fresh.walk(a, s, g.freshMask)
		}
		return g.freshMask
	}
	if s.mask != nil {
		return s.mask
	}
	s = a.forgetLengths(s, v.longest)
	if s.mask != nil {
		return s.mask
	}
	mask := newBitset(len(v.later))
	var others []thread
	for _, t := range s.threads {
		class, length, ok := t.plainRun(len(v.plainUpTo) - 1)
		if !ok {
			others = append(others, t)
			continue
		}
		for i, word := range g.classMask(class) {
			mask[i] |= word & v.plainUpTo[length][i]
		}
	}
	v.plain.walk(a, a.intern(others), mask)
	v.other.walk(a, s, mask)
	a.charge(s, 8*len(mask))
	s.mask = mask
	return mask
}

// plainRun reports whether the plain tokens that t takes are just those with up to length characters, all
// of one class. That is so in most strings, and in patterns such as [a-z ]{1,200}. No token is longer than limit.
func (t thread) plainRun(limit int) (class [][2]rune, length int, ok bool) {
	text := t.node.text
	isNumber := t.node.kind == bareNode && t.node.id > 0 // a token may go on past its end
	if text == nil || isNumber || t.phase != betweenCharacters {
		return nil, 0, false
	}
	var ranges [][2]rune
	for at := t.at; length < limit; length++ {
		to := int32(-1)
		ranges = ranges[:0]
		for _, p := range plainRanges {
			for _, e := range text.overlapping(at, p[0], p[1]) {
				if to >= 0 && e.to != to {
					return nil, 0, false
				}
				to = e.to
				ranges = append(ranges, [2]rune{max(e.lo, p[0]), min(e.hi, p[1])})
			}
		}
		if to < 0 || !text.live(to, t.count+int32(length)+1) {
			break
		}
		if class == nil {
			class = slices.Clone(ranges)
		} else if !slices.Equal(class, ranges) {
			return nil, 0, false
		}
		at = to
	}
	return class, length, true
}

// classMask returns the plain tokens whose characters are all in class.
func (g *Grammar) classMask(class [][2]rune) bitset {
	a, v := &g.automaton, g.vocabulary
	if slices.Equal(class, plainRanges) {
		return v.plainUpTo[len(v.plainUpTo)-1]
	}
	key := fmt.Sprint(class)
	s := g.classes[key]
	if s == nil {
		loop := &dfa{edges: make([][]edge, 1), distance: []int32{0}}
		for _, r := range class {
			loop.edges[0] = append(loop.edges[0], edge{lo: r[0], hi: r[1]})
		}
		id := int32(endID - 1 - len(g.classes))
		s = a.begin(&node{kind: bareNode, id: id, text: newText(new(budget), loop, 0, unbounded)})
		g.classes[key] = s
	}
	if s.mask == nil {
		mask := newBitset(len(v.later))
		v.plain.walk(a, s, mask)
		a.charge(s, 8*len(mask))
		s.mask = mask
	}
	return s.mask
}
