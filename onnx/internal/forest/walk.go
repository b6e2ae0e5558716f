package forest

import (
	"math"
	"math/bits"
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
	keys[0][lane] = 0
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
	slots, votes, targets := f.slots, f.votes, f.targets
	for ; len(sums) > 0; sums, keys = sums[lanes*targets:], keys[len(f.columns):] {
		at := [lanes]uint32{t.root, t.root, t.root, t.root, t.root, t.root, t.root, t.root}
		walk(&at, &slots[0], &keys[0][0], t.depth)
		if !f.addsOneVote {
			for lane, i := range &at {
				f.addVotes(sums[lane*targets:], slots[i])
			}
			continue
		}
		for lane, i := range &at {
			v := votes[slots[i]]
			sums[lane*targets+v.target] += v.weight
		}
	}
}

// addForRow takes the row in lane 0 through groups of trees.
func (f *Forest[T, K]) addForRow(sums []float64, keys [][lanes]K) {
	for i := range keys {
		k := keys[i][0]
		keys[i] = [lanes]K{k, k, k, k, k, k, k, k}
	}
	slots, votes := f.slots, f.votes
	for i := range f.groups {
		g := &f.groups[i]
		at := g.roots
		walk(&at, &slots[0], &keys[0][0], g.depth)
		if !f.addsOneVote {
			for _, i := range at[:g.count] {
				f.addVotes(sums, slots[i])
			}
			continue
		}
		for _, i := range at[:g.count] {
			v := votes[slots[i]]
			sums[v.target] += v.weight
		}
	}
}

// walk moves each lane to its leaf. It checks no bounds, since the layout holds only slots and columns that exist.
func walk[K key](at *[lanes]uint32, slots, keys *K, depth int) {
	if unsafe.Sizeof(*keys) == 4 {
		walk32(at, (*uint32)(unsafe.Pointer(slots)), (*uint32)(unsafe.Pointer(keys)), depth)
	} else {
		walkInGo(at, slots, keys, depth)
	}
}

// walkInGo keeps the lanes in memory. In variables, the compiler would gather all their loads first, and spill them.
func walkInGo[K key](at *[lanes]uint32, slots, keys *K, depth int) {
	for ; depth > 0; depth-- {
		columns := step(at, slots, keys, 0) | step(at, slots, keys, 1) | step(at, slots, keys, 2)
		columns |= step(at, slots, keys, 3) | step(at, slots, keys, 4) | step(at, slots, keys, 5)
		columns |= step(at, slots, keys, 6) | step(at, slots, keys, 7)
		if columns == 0 {
			return
		}
	}
}

// step returns the column that it read, which is 0 at a leaf.
func step[K key](at *[lanes]uint32, slots, keys *K, lane uintptr) K {
	s := (*[nextField + 1]K)(unsafe.Add(unsafe.Pointer(slots), uintptr(at[lane])*unsafe.Sizeof(*slots)))
	column := s[columnField]
	key := *(*K)(unsafe.Add(unsafe.Pointer(keys), (uintptr(column)+lane)*unsafe.Sizeof(*keys)))
	// These compile to a subtraction and an addition with its carry.
	_, isGreater := bits.Sub64(uint64(s[0]), uint64(key), 0)
	next, _ := bits.Add64(uint64(s[nextField]), 0, isGreater)
	at[lane] = uint32(next)
	return column
}

func (f *Forest[T, K]) addVotes(sums []float64, leaf K) {
	votes := f.votes[f.starts[leaf]:f.starts[leaf+1]]
	if f.aggregate.adds() {
		for _, v := range votes {
			sums[v.target] += v.weight
		}
		return
	}
	for _, v := range votes {
		sum := &sums[v.target]
		if math.IsNaN(*sum) || (v.weight < *sum) == (f.aggregate == Min) {
			*sum = v.weight
		}
	}
}

// start marks with NaN a least or greatest that has had no vote.
func (f *Forest[T, K]) start(sums []float64) {
	clear(sums)
	if !f.aggregate.adds() {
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
