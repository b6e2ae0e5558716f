package ops

import (
	"cmp"
	"slices"

	"github.com/tenon-ml/tenon"
)

// The operators here have results whose size depends on the data.

func nonZero(c *call) tensor {
	x := c.evaluated(c.in(0))
	if x.Rank() == 0 {
		x = x.Flatten()
	}
	// Transposing here spares a plan for each count.
	rank, rows := x.Rank(), read[int64](c.evaluation, x.Nonzero())
	count, columns := len(rows)/rank, allocate[int64](c.evaluation, len(rows))
	for hit := range count {
		c.step(rank)
		for a := range rank {
			columns[a*count+hit] = rows[hit*rank+a]
		}
	}
	return tenon.FromSlice(columns, rank, count)
}

// axisOrFlat reads an axis whose absence means the flattened input.
func axisOrFlat(a *attributes) func(x tensor) (tensor, axis) {
	if !a.has("axis") {
		return func(x tensor) (tensor, axis) { return x.Flatten(), 0 }
	}
	at := a.int("axis", 0)
	return func(x tensor) (tensor, axis) { return x, axisOf(x, at) }
}

func compress(a *attributes) function {
	choose := axisOrFlat(a)
	return func(c *call) tensor {
		x, at := choose(c.in(0))
		mask := c.evaluated(c.in(1)).Flatten()
		return x.Compress(at, c.evaluated(mask.Slice(0, 0, min(mask.Size(0), x.Size(at)))))
	}
}

func unique(a *attributes) function {
	choose, sorted := axisOrFlat(a), a.int("sorted", 1) != 0
	return func(c *call) tensor {
		x, at := choose(c.in(0))
		inverse, count := c.rankSlices(x, at)
		if !sorted {
			c.renumberByFirstUse(inverse, count)
		}
		firsts, counts := allocate[int](c.evaluation, count), allocate[int](c.evaluation, count)
		for i, group := range slices.Backward(inverse) {
			c.step(1)
			firsts[group] = i
			counts[group]++
		}
		c.set(1, tenon.FromSlice(firsts))
		c.set(2, tenon.FromSlice(inverse))
		c.set(3, tenon.FromSlice(counts))
		return x.Take(at, tenon.FromSlice(firsts))
	}
}

// rankSlices gives each position along an axis the rank of x there among the distinct slices, and counts those.
func (e *evaluation) rankSlices(x tensor, at axis) (ranks []int, count int) {
	// Ranks among the distinct elements compare alike for every type.
	_, elementRanks, _ := moved(e.evaluated(x), int(at), 0).UniquePadded(x.Shape().Count())
	keys, size := read[int64](e, elementRanks), x.Size(at)
	width := len(keys) / max(size, 1)
	compare := func(i, j int) int {
		e.step(1 + width)
		return slices.Compare(keys[i*width:][:width], keys[j*width:][:width])
	}
	order, ranks := allocate[int](e, size), allocate[int](e, size)
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, compare)
	for i, member := range order {
		if i == 0 || compare(order[i-1], member) != 0 {
			count++
		}
		ranks[member] = count - 1
	}
	return ranks, count
}

func (e *evaluation) renumberByFirstUse(groups []int, count int) {
	numbers, used := allocate[int](e, count), 0 // from 1, so that 0 is a group not yet seen
	for i, group := range groups {
		e.step(1)
		if numbers[group] == 0 {
			used++
			numbers[group] = used
		}
		groups[i] = numbers[group] - 1
	}
}

// box is the least and the greatest coordinate along each of two axes.
type box struct{ lo, hi [2]float32 }

func newBox(v []float32, centred bool) (b box) {
	for i := range 2 {
		if centred {
			b.lo[i], b.hi[i] = v[i]-v[i+2]/2, v[i]+v[i+2]/2
		} else {
			b.lo[i], b.hi[i] = min(v[i], v[i+2]), max(v[i], v[i+2])
		}
	}
	return b
}

func (b box) area() float32 { return float32(max(b.hi[0]-b.lo[0], 0) * max(b.hi[1]-b.lo[1], 0)) }

// overlap is the intersection over the union.
func (b box) overlap(other box) float32 {
	var common box
	for i := range 2 {
		common.lo[i], common.hi[i] = max(b.lo[i], other.lo[i]), min(b.hi[i], other.hi[i])
	}
	return common.area() / (b.area() + other.area() - common.area())
}

func nonMaxSuppression(a *attributes) function {
	centred := a.flag("center_point_box")
	return func(c *call) tensor {
		scored, s := c.ranked(1, 3, 3)
		corners := read[float32](c.evaluation, c.in(0).Reshape(s[0], s[2], 4))
		scores := read[float32](c.evaluation, scored)
		most, mostOverlap, passes := c.intOr(2, 0), float32(0), func(float32) bool { return true }
		if c.has(3) {
			mostOverlap = float32(c.float(3))
		}
		if c.has(4) {
			threshold := float32(c.float(4))
			passes = func(score float32) bool { return score > threshold }
		}
		var selected []int
		var kept []box
		order := allocate[int](c.evaluation, min(s[2], len(scores)))
		for row := 0; row*s[2] < len(scores); row++ {
			batch, class := row/s[1], row%s[1]
			kept = kept[:0]
			for _, i := range c.bestFirst(order[:0], scores[row*s[2]:][:s[2]], passes) {
				if len(kept) >= most {
					break
				}
				c.step(1 + len(kept))
				candidate := newBox(corners[(batch*s[2]+i)*4:], centred)
				if !slices.ContainsFunc(kept, func(b box) bool { return b.overlap(candidate) > mostOverlap }) {
					kept = appended(c.evaluation, kept, candidate)
					selected = appended(c.evaluation, selected, batch, class, i)
				}
			}
		}
		return tenon.FromSlice(selected, len(selected)/3, 3)
	}
}

// bestFirst fills order, which has room for every score.
func (e *evaluation) bestFirst(order []int, scores []float32, passes func(float32) bool) []int {
	for i, score := range scores {
		e.step(1)
		if passes(score) {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(i, j int) int {
		e.step(1)
		return cmp.Or(cmp.Compare(scores[j], scores[i]), cmp.Compare(i, j))
	})
	return order
}
