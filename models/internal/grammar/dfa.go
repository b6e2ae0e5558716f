package grammar

import (
	"slices"
	"sort"
	"strings"
	"unicode/utf8"
)

const firstSurrogate, lastSurrogate = 0xd800, 0xdfff

// A dfa reads characters, from state 0. No edge holds a surrogate or leads to a state that cannot end.
type dfa struct {
	edges    [][]edge // in order
	distance []int32  // the fewest characters to an accepting state, or unbounded
}

type edge struct {
	lo, hi rune
	to     int32
}

func (e edge) covers(lo, hi rune) bool { return e.lo <= lo && hi <= e.hi }

func (d *dfa) overlapping(state int32, lo, hi rune) []edge {
	if lo > hi {
		return nil
	}
	edges := d.edges[state]
	edges = edges[sort.Search(len(edges), func(i int) bool { return edges[i].hi >= lo }):]
	return edges[:sort.Search(len(edges), func(i int) bool { return edges[i].lo > hi })]
}

// explore builds the DFA of the states that start leads to.
// expand adds a state's edges in order, and reports whether it accepts.
func explore[S comparable](work *budget, start S, expand func(s S, add func(lo, hi rune, to S)) bool) *dfa {
	const edgeCost = 12
	var d dfa
	states := []S{start}
	numbers := map[S]int32{start: 0}
	var edges []edge
	join := func(e edge) {
		last := len(edges) - 1
		switch {
		case e.lo > e.hi:
		case last >= 0 && edges[last].to == e.to && edges[last].hi+1 == e.lo:
			edges[last].hi = e.hi
		default:
			edges = append(edges, e)
		}
	}
	add := func(lo, hi rune, to S) {
		number, ok := numbers[to]
		if !ok {
			number = int32(len(states))
			numbers[to] = number
			states = append(states, to)
		}
		work.spend(2)
		join(edge{lo, min(hi, firstSurrogate-1), number})
		join(edge{max(lo, lastSurrogate+1), hi, number})
	}
	for i := 0; i < len(states); i++ { //nolint:intrange // the body adds states
		if len(states) > maxDFAStates {
			refuse("too complex: a pattern or multipleOf passes the limit of %d states", maxDFAStates)
		}
		edges = nil
		distance := int32(unbounded)
		if expand(states[i], add) {
			distance = 0
		}
		work.spend(objectCost + edgeCost*len(edges))
		d.edges = append(d.edges, edges)
		d.distance = append(d.distance, distance)
	}
	d.trim()
	return &d
}

// trim finds the distances, given those that are 0, and drops the edges to dead ends.
func (d *dfa) trim() {
	sources := make([][]int32, len(d.edges))
	var queue []int32
	for s, edges := range d.edges {
		if d.distance[s] == 0 {
			queue = append(queue, int32(s))
		}
		for _, e := range edges {
			sources[e.to] = append(sources[e.to], int32(s))
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, s := range sources[queue[0]] {
			if d.distance[s] == unbounded {
				d.distance[s] = d.distance[queue[0]] + 1
				queue = append(queue, s)
			}
		}
	}
	for s := range d.edges {
		d.edges[s] = slices.DeleteFunc(d.edges[s], func(e edge) bool { return d.distance[e.to] == unbounded })
	}
}

var anyString = allBut(new(budget), nil)

func intersect(work *budget, a, b *dfa) *dfa {
	if a == anyString {
		return b
	}
	return explore(work, [2]int32{}, func(s [2]int32, add func(lo, hi rune, to [2]int32)) bool {
		for _, e := range a.edges[s[0]] {
			work.spend(2)
			for _, f := range b.overlapping(s[1], e.lo, e.hi) {
				add(max(e.lo, f.lo), min(e.hi, f.hi), [2]int32{e.to, f.to})
			}
		}
		return a.distance[s[0]] == 0 && b.distance[s[1]] == 0
	})
}

// allBut returns the DFA of every string that is not one of names.
func allBut(work *budget, names []string) *dfa {
	names = slices.Sorted(slices.Values(names))
	type prefix struct{ from, to, length int } // names[from:to] start with the same bytes
	return explore(work, prefix{to: len(names)}, func(p prefix, add func(lo, hi rune, to prefix)) bool {
		isName := p.from < p.to && len(names[p.from]) == p.length
		if isName {
			p.from++
		}
		var next rune
		for p.from < p.to {
			r, size := utf8.DecodeRuneInString(names[p.from][p.length:])
			longer := prefix{p.from, p.from, p.length + size}
			for longer.to < p.to && strings.HasPrefix(names[longer.to][p.length:], string(r)) {
				longer.to++
			}
			add(next, r-1, prefix{})
			add(r, r, longer)
			next, p.from = r+1, longer.to
		}
		add(next, utf8.MaxRune, prefix{})
		return !isName
	})
}
