package forest

import (
	"math"
	"slices"
	"sync"
	"unsafe"
)

type (
	float interface{ float32 | float64 }
	key   interface{ int32 | int64 }
)

// lanes is the number of walks that go in step. It hides the latency of their loads, and still fits in registers.
const lanes = 8

// slot is a node as it is walked. The walk goes on to next, or to the slot after that if the key is greater.
// A leaf is its own next: it reads column 0, whose key is never greater, and its limit is where its votes are.
type slot[K key] struct {
	limit  K
	column uint32
	next   uint32
}

// column is a feature as keys. One whose NaN goes left at some splits and right at others has two.
type column[K key] struct {
	feature int
	missing K
}

type tree struct {
	root   uint32
	depth  int
	target int // of all its votes, if each leaf has at most one; or else anyTarget
}

const anyTarget = -1

// Forest is an ensemble that is laid out for features of type T. K is the integer of T's size.
type Forest[T float, K key] struct {
	slots   []slot[K]
	columns []column[K]
	trees   []tree
	weights []float64 // of the leaves of trees that have one target
	votes   []Vote    // of the other leaves
	starts  []uint32  // of each of those leaves' votes, and then the end

	targets   int
	aggregate Aggregate
	base      []float64
	steps     int       // the most that one row takes
	scratch   sync.Pool // of *scratch[K]
}

// extremes returns the least and greatest keys, which no number has.
func extremes[K key]() (least, greatest K) {
	least = K(-1) << (8*unsafe.Sizeof(least) - 1)
	return least, ^least
}

// keyOf keeps the order of numbers. Both zeros get the same key, and neighbours get neighbouring ones.
func keyOf[T float, K key](x T) K {
	bits := *(*K)(unsafe.Pointer(&x))
	_, magnitude := extremes[K]()
	sign := bits >> (8*unsafe.Sizeof(bits) - 1)
	return (bits&magnitude ^ sign) - sign
}

// Compile lays out an ensemble that has passed Check, and whose thresholds T holds exactly.
func Compile[T float, K key](e *Ensemble) *Forest[T, K] {
	f := &Forest[T, K]{
		columns: make([]column[K], 1), starts: []uint32{0}, targets: e.Targets, aggregate: e.Aggregate, base: e.Base,
	}
	l := layout[T, K]{Forest: f, source: e, columnOf: map[column[K]]uint32{}, done: make([]subtree[K], len(e.Nodes))}
	targets := soleTargets(e)
	for i, root := range e.Roots {
		l.target = targets[i]
		at, top := l.reserve(1), l.subtree(root)
		l.place(at, top)
		f.trees = append(f.trees, tree{at, top.depth, l.target})
		f.steps += 1 + top.depth
	}
	return f
}

// soleTargets gives each tree's target. Trees that share a node must store their votes alike, so then none has one.
func soleTargets(e *Ensemble) []int {
	general := slices.Repeat([]int{anyTarget}, len(e.Roots))
	if e.Aggregate == Min || e.Aggregate == Max {
		return general
	}
	targets, seenIn := make([]int, len(e.Roots)), make([]int, len(e.Nodes))
	for t, root := range e.Roots {
		target, isSole := anyTarget, true
		for pending := []int{root}; len(pending) > 0; {
			i := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			if seenIn[i] == t+1 {
				continue
			}
			if seenIn[i] != 0 {
				return general
			}
			seenIn[i] = t + 1
			if e.Nodes[i].Mode != Leaf {
				pending = append(pending, e.Nodes[i].True, e.Nodes[i].False)
				continue
			}
			for _, vote := range e.Votes[i] {
				isSole = isSole && (target == anyTarget || target == vote.Target)
				target = vote.Target
			}
		}
		targets[t] = anyTarget
		if isSole {
			targets[t] = target
		}
	}
	return targets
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
	target   int          // of the tree that is being laid out
}

func (l *layout[T, K]) reserve(count int) uint32 {
	l.slots = append(l.slots, make([]slot[K], count)...)
	return uint32(len(l.slots) - count)
}

func (l *layout[T, K]) place(at uint32, s subtree[K]) {
	if s.column == 0 {
		s.next = at
	}
	l.slots[at] = s.slot
}

func (l *layout[T, K]) subtree(i int) subtree[K] {
	if l.done[i].isMade {
		return l.done[i]
	}
	if n := l.source.Nodes[i]; n.Mode == Leaf {
		l.done[i] = l.leaf(l.source.Votes[i])
	} else {
		l.done[i] = l.split(n, l.source.Members[i], l.subtree(n.True), l.subtree(n.False))
	}
	return l.done[i]
}

func (l *layout[T, K]) leaf(votes []Vote) subtree[K] {
	if l.target != anyTarget {
		sum := 0.0
		for _, vote := range votes {
			sum += vote.Weight
		}
		l.weights = append(l.weights, sum)
		return subtree[K]{slot: slot[K]{limit: K(len(l.weights) - 1)}, isMade: true}
	}
	for _, vote := range votes {
		// Most of the leaves of a random forest give nothing to all classes but one.
		if vote.Weight != 0 || l.aggregate == Min || l.aggregate == Max {
			l.votes = append(l.votes, vote)
		}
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
	least, greatest := extremes[K]()
	c := column[K]{feature, greatest}
	if missingIsLow {
		c.missing = least
	}
	if l.columnOf[c] == 0 {
		l.columnOf[c] = uint32(len(l.columns) * lanes)
		l.columns = append(l.columns, c)
	}
	return l.columnOf[c]
}

func (l *layout[T, K]) compare(column uint32, limit K, low, high subtree[K]) subtree[K] {
	at := l.reserve(2)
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
	if _, greatest := extremes[K](); hasMissing {
		edges = append(edges, greatest-1)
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
