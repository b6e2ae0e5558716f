package forest

import (
	"math"
	"slices"
	"sync"
	"unsafe"
)

type (
	float interface{ float32 | float64 }
	key   interface{ uint32 | uint64 }
)

// lanes is the number of walks that go in step. That many hide the latency of their loads.
const lanes = 8

// slot is a node as it is walked. The walk goes on to next, or to the slot after that if the key is greater.
// A leaf is its own next: it reads column 0, whose key is never greater, and its limit is its number.
type slot[K key] struct {
	limit  K
	column uint32
	next   uint32
}

// Slots are stored in pairs, field by field, so that a slot's number is the offset of its limit and its sibling's is
// one more. These are the offsets of the other fields.
const (
	columnField = 2
	nextField   = 4
	pairSize    = 6
)

// column is a feature as keys. One whose NaN goes left at some splits and right at others has two.
type column[K key] struct {
	feature int
	missing K
}

type tree struct {
	root  uint32
	depth int
}

// group is trees that one row goes through in step. Any spare lanes follow the first tree of all.
type group struct {
	roots        [lanes]uint32
	count, depth int
}

type vote struct {
	weight float64
	target int
}

// Forest is an ensemble that is laid out for features of type T. K is the integer of T's size.
type Forest[T float, K key] struct {
	slots   []K
	columns []column[K]
	trees   []tree
	groups  []group
	votes   []vote
	starts  []uint32 // of each leaf's votes, and then the end

	// addsOneVote holds for boosted trees, and for a random forest whose leaves are pure once their zeros are dropped.
	addsOneVote bool

	targets   int
	aggregate Aggregate
	base      []float64
	steps     int       // the most that one row takes
	scratch   sync.Pool // of *scratch[K]
}

// keyOf keeps the order of numbers. Both zeros get the same key, and neighbours get neighbouring ones.
// No number gets the least key or the greatest.
func keyOf[T float, K key](x T) K {
	bits := *(*K)(unsafe.Pointer(&x))
	top := 8*unsafe.Sizeof(bits) - 1
	zero, negative := K(1)<<top, -(bits >> top)
	return zero + (bits&^zero ^ negative) - negative
}

// Compile lays out an ensemble that has passed Check, and whose thresholds T holds exactly.
func Compile[T float, K key](e *Ensemble) *Forest[T, K] {
	f := &Forest[T, K]{
		columns: make([]column[K], 1), starts: []uint32{0}, targets: e.Targets, aggregate: e.Aggregate, base: e.Base,
	}
	l := layout[T, K]{Forest: f, source: e, columnOf: map[column[K]]uint32{}, done: make([]subtree[K], len(e.Nodes))}
	for _, root := range e.Roots {
		at, top := l.newPair(), l.subtree(root)
		l.place(at, top)
		f.trees = append(f.trees, tree{at, top.depth})
		f.steps += 1 + top.depth
	}
	slices.SortStableFunc(f.trees, func(a, b tree) int { return a.depth - b.depth }) // so that a group ends together
	for trees := range slices.Chunk(f.trees, lanes) {
		g := group{count: len(trees)}
		for lane, t := range trees {
			g.roots[lane], g.depth = t.root, max(g.depth, t.depth)
		}
		f.groups = append(f.groups, g)
	}
	f.addsOneVote = f.aggregate.adds() && len(f.votes) == len(f.starts)-1
	return f
}

// subtree is the slot that starts one. It can be put in any number of places.
type subtree[K key] struct {
	slot[K]
	depth  int
	isMade bool
}

type layout[T float, K key] struct {
	*Forest[T, K]
	source   *Ensemble
	columnOf map[column[K]]uint32
	done     []subtree[K] // for each node
}

func (l *layout[T, K]) newPair() uint32 {
	l.slots = append(l.slots, make([]K, pairSize)...)
	return uint32(len(l.slots) - pairSize)
}

func (l *layout[T, K]) place(at uint32, s subtree[K]) {
	if s.column == 0 {
		s.next = at
	}
	l.slots[at], l.slots[at+columnField], l.slots[at+nextField] = s.limit, K(s.column), K(s.next)
}

func (l *layout[T, K]) subtree(i int) subtree[K] {
	if l.done[i].isMade {
		return l.done[i]
	}
	if n := l.source.Nodes[i]; n.Mode == Leaf {
		l.done[i] = l.leaf(l.source.votesOf(i))
	} else {
		l.done[i] = l.split(n, l.source.Members[i], l.subtree(n.True), l.subtree(n.False))
	}
	return l.done[i]
}

func (l *layout[T, K]) leaf(votes []Vote) subtree[K] {
	first := len(l.votes)
	for _, v := range votes {
		if v.Weight != 0 || !l.aggregate.adds() {
			l.votes = append(l.votes, vote{v.Weight, v.Target})
		}
	}
	if l.aggregate.adds() && len(l.votes) == first {
		l.votes = append(l.votes, vote{})
	}
	l.starts = append(l.starts, uint32(len(l.votes)))
	return subtree[K]{slot: slot[K]{limit: K(len(l.starts) - 2)}, isMade: true}
}

func (l *layout[T, K]) split(n Node, members []float64, yes, no subtree[K]) subtree[K] {
	switch n.Mode {
	case Equal:
		return l.membership(n.Feature, []float64{n.Threshold}, n.MissingTrue, yes, no)
	case NotEqual:
		return l.membership(n.Feature, []float64{n.Threshold}, false, no, yes)
	case Member:
		return l.membership(n.Feature, members, n.MissingTrue, yes, no)
	}
	if math.IsNaN(n.Threshold) {
		return l.membership(n.Feature, nil, n.MissingTrue, yes, no)
	}
	limit, low, high, missingIsLow := keyOf[T, K](T(n.Threshold)), yes, no, n.MissingTrue
	if n.Mode == Less || n.Mode == GreaterEqual {
		limit--
	}
	if n.Mode == Greater || n.Mode == GreaterEqual {
		low, high, missingIsLow = no, yes, !missingIsLow
	}
	return l.compare(l.column(n.Feature, missingIsLow), limit, low, high)
}

func (l *layout[T, K]) column(feature int, missingIsLow bool) uint32 {
	c := column[K]{feature, ^K(0)}
	if missingIsLow {
		c.missing = 0
	}
	if l.columnOf[c] == 0 {
		l.columnOf[c] = uint32(len(l.columns) * lanes)
		l.columns = append(l.columns, c)
	}
	return l.columnOf[c]
}

func (l *layout[T, K]) compare(column uint32, limit K, low, high subtree[K]) subtree[K] {
	at := l.newPair()
	l.place(at, low)
	l.place(at+1, high)
	return subtree[K]{slot[K]{limit, column, at}, 1 + max(low.depth, high.depth), true}
}

// membership is a binary search among the edges of the members: a key is one if an odd number lie below it.
func (l *layout[T, K]) membership(feature int, members []float64, hasMissing bool, in, out subtree[K]) subtree[K] {
	var keys, edges []K
	for _, member := range members {
		if !math.IsNaN(member) {
			keys = append(keys, keyOf[T, K](T(member)))
		}
	}
	slices.Sort(keys)
	for _, k := range slices.Compact(keys) {
		edges = append(edges, k-1, k)
	}
	if hasMissing {
		edges = append(edges, ^K(0)-1)
	}
	var search func(first, end int) subtree[K]
	search = func(first, end int) subtree[K] {
		if first == end {
			return []subtree[K]{out, in}[first%2]
		}
		middle := (first + end) / 2
		return l.compare(l.column(feature, false), edges[middle], search(first, middle), search(middle+1, end))
	}
	return search(0, len(edges))
}
