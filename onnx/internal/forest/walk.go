package forest

import (
	"math"
	"unsafe"
)

const (
	// A task takes its rows through one tree after another, so their keys should stay in the second-level cache.
	mostKeysInTask = 1 << 15
	mostRowsInTask = 512
	// leastStepsInTask is about 20 µs, beside which handing a task to another thread costs little.
	leastStepsInTask = 1 << 15
	// tasksWanted lets threads finish together.
	tasksWanted = 16
)

// RowsInTask says how many of so many rows to give to each call of Predict.
func (f *Forest[T, K]) RowsInTask(rows int) int {
	count := max(rows/tasksWanted, leastStepsInTask/(f.steps+1))
	count = min(count, mostRowsInTask, mostKeysInTask/len(f.columns))
	return (count/lanes + 1) * lanes
}

type scratch[K key] struct {
	keys [][lanes]K // for each group of rows, each column
	sums []float64  // for each row, each target
}

// Predict writes the scores of rows that each have width features, at least as many as Check asked for.
func (f *Forest[T, K]) Predict(scores, features []T, width int) {
	rows := len(scores) / f.targets
	grouped := rows / lanes * lanes
	s, _ := f.scratch.Get().(*scratch[K])
	if s == nil {
		s = new(scratch[K])
	}
	defer f.scratch.Put(s)
	keys := resized(&s.keys, max(rows/lanes, 1)*len(f.columns))
	sums := resized(&s.sums, len(scores))
	f.start(sums)

	for row := range grouped {
		f.setLane(keys[row/lanes*len(f.columns):], row%lanes, features[row*width:])
	}
	if grouped > 0 {
		for _, t := range f.trees {
			f.addForRows(sums[:grouped*f.targets], t, keys)
		}
	}
	for row := grouped; row < rows; row++ {
		f.setLane(keys, 0, features[row*width:])
		f.addForRow(sums[row*f.targets:], keys[:len(f.columns)])
	}
	f.finish(scores, sums)
}

func resized[E any](list *[]E, count int) []E {
	if len(*list) < count {
		*list = make([]E, count)
	}
	return (*list)[:count]
}

func (f *Forest[T, K]) setLane(keys [][lanes]K, lane int, row []T) {
	keys, lane = keys[:len(f.columns)], lane&(lanes-1)
	keys[0][lane], _ = extremes[K]()
	for i := 1; i < len(keys); i++ {
		c := f.columns[i]
		x := row[c.feature]
		k := keyOf[T, K](x)
		if x != x {
			k = c.missing
		}
		keys[i][lane] = k
	}
}

// addForRows takes groups of rows through one tree.
func (f *Forest[T, K]) addForRows(sums []float64, t tree, keys [][lanes]K) {
	slots, weights, targets := f.slots, f.weights, f.targets
	for ; len(sums) > 0; sums, keys = sums[lanes*targets:], keys[len(f.columns):] {
		at := [lanes]uint32{t.root, t.root, t.root, t.root, t.root, t.root, t.root, t.root}
		walk(&at, &slots[0], &keys[0][0], t.depth)
		if t.target == anyTarget {
			for lane, i := range &at {
				f.addVotes(sums[lane*targets:], slots[i].limit)
			}
			continue
		}
		for lane, i := range &at {
			sums[lane*targets+t.target] += weights[slots[i].limit]
		}
	}
}

// addForRow takes the row in lane 0 through groups of trees.
func (f *Forest[T, K]) addForRow(sums []float64, keys [][lanes]K) {
	for i := range keys {
		k := keys[i][0]
		keys[i] = [lanes]K{k, k, k, k, k, k, k, k}
	}
	for first := 0; first < len(f.trees); first += lanes {
		group := f.trees[first:min(first+lanes, len(f.trees))]
		var at [lanes]uint32
		depth := 0
		for lane, t := range group {
			at[lane], depth = t.root, max(depth, t.depth)
		}
		walk(&at, &f.slots[0], &keys[0][0], depth)
		for lane, t := range group {
			if leaf := f.slots[at[lane]].limit; t.target == anyTarget {
				f.addVotes(sums, leaf)
			} else {
				sums[t.target] += f.weights[leaf]
			}
		}
	}
}

// walk moves each lane to its leaf. It checks no bounds, since the layout holds only slots and columns that exist.
func walk[K key](at *[lanes]uint32, slots *slot[K], keys *K, depth int) {
	a, b, c, d, e, f, g, h := at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]
	for ; depth > 0; depth-- {
		var columns uint32
		a, columns = step(slots, keys, 0, a, columns)
		b, columns = step(slots, keys, 1, b, columns)
		c, columns = step(slots, keys, 2, c, columns)
		d, columns = step(slots, keys, 3, d, columns)
		e, columns = step(slots, keys, 4, e, columns)
		f, columns = step(slots, keys, 5, f, columns)
		g, columns = step(slots, keys, 6, g, columns)
		h, columns = step(slots, keys, 7, h, columns)
		if columns == 0 {
			break
		}
	}
	*at = [lanes]uint32{a, b, c, d, e, f, g, h}
}

// step also joins the column that it read to columns, which stays 0 if all the lanes were at leaves.
func step[K key](slots *slot[K], keys *K, lane uintptr, at, columns uint32) (uint32, uint32) {
	s := (*slot[K])(unsafe.Add(unsafe.Pointer(slots), uintptr(at)*unsafe.Sizeof(*slots)))
	var greater uint32
	if *(*K)(unsafe.Add(unsafe.Pointer(keys), (uintptr(s.column)+lane)*unsafe.Sizeof(*keys))) > s.limit {
		greater = 1
	}
	return s.next + greater, columns | s.column
}

func (f *Forest[T, K]) addVotes(sums []float64, leaf K) {
	votes := f.votes[f.starts[leaf]:f.starts[leaf+1]]
	if f.aggregate == Sum || f.aggregate == Average {
		for _, vote := range votes {
			sums[vote.Target] += vote.Weight
		}
		return
	}
	for _, vote := range votes {
		sum := &sums[vote.Target]
		if math.IsNaN(*sum) || (vote.Weight < *sum) == (f.aggregate == Min) {
			*sum = vote.Weight
		}
	}
}

// start marks with NaN a least or greatest that has had no vote.
func (f *Forest[T, K]) start(sums []float64) {
	clear(sums)
	if f.aggregate == Min || f.aggregate == Max {
		for i := range sums {
			sums[i] = math.NaN()
		}
	}
}

func (f *Forest[T, K]) finish(scores []T, sums []float64) {
	target := 0
	for i, sum := range sums {
		if f.aggregate == Average {
			sum /= float64(max(len(f.trees), 1))
		} else if f.aggregate != Sum && math.IsNaN(sum) {
			sum = 0
		}
		if f.base != nil {
			sum += f.base[target]
		}
		scores[i] = T(sum)
		target++
		if target == f.targets {
			target = 0
		}
	}
}
