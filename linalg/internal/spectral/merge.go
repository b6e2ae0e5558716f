package spectral

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/spectral/kernel"
)

// merger joins two solved halves, by the method of Gu and Eisenstat.
type merger[T blas.Float] struct {
	*problem[T]
	part
	split int     // the first row of the second half
	scale float64 // a power of two that brings the part near 1

	entries []entry // those that remain after deflation, ascending
	ends    [3]int  // of the places of each support
	rows    []int   // the row for each place
	equation
	roots            []kernel.Root
	coupling, addend []float64 // by place
	kept             []bool    // by row, from the part's first
	gathered, mixing []T
}

// entry is a row of the merged matrix: a diagonal element and an element of the update.
type entry struct {
	value, coupling float64
	row             int
	support         support
}

// support says in which half's columns a vector is not zero. Vectors are grouped by it, so products skip the zeros.
type support uint8

const (
	firstHalf support = iota
	bothHalves
	secondHalf
)

// A perturbation of this many roundings of the part's norm is negligible.
const deflationRoundings = 4

// farPole pads the poles. It is distinct from them all, and its square is finite.
const farPole = 0x1p100

// mergeAll takes parts of which the last is the largest.
func mergeAll[T blas.Float](c *blas.Context, p *problem[T], parts []part) {
	if len(parts) == 0 {
		return
	}
	defer c.Release(c.Mark())
	size := parts[len(parts)-1].size()
	padded := tiling.RoundUp(size, kernel.PolesPerLine)
	m := &merger[T]{
		problem: p, entries: blas.Alloc[entry](c, size), rows: blas.Alloc[int](c, size),
		roots: blas.Alloc[kernel.Root](c, size), kept: blas.Alloc[bool](c, size),
		coupling: blas.Alloc[float64](c, padded), addend: blas.Alloc[float64](c, padded),
		gathered: blas.Alloc[T](c, size*min(size+1, p.right.Columns)), mixing: blas.Alloc[T](c, size*padded),
	}
	m.equation = equation{
		Poles:   kernel.Poles{At: blas.Alloc[float64](c, padded), Squared: p.bidiagonal},
		weights: blas.Alloc[float64](c, padded), ascending: blas.Alloc[int](c, size),
		tolerance: max(2*roundoff[float64](), roundoff[T]()/256),
	}
	for _, m.part = range parts {
		c.Poll()
		m.merge(c)
	}
}

func (m *merger[T]) merge(c *blas.Context) {
	_, second := m.halves(m.part)
	m.split, m.entries = second.from, m.entries[:0]
	if m.bidiagonal {
		m.joinBidiagonal()
	} else {
		m.joinTridiagonal()
	}
	if len(m.entries) == 0 {
		return
	}
	m.arrange()
	m.findRoots(c)
	m.recouple(c)
	m.mix(c, m.right)
	if m.left.Data != nil {
		for place := range m.rows {
			m.coupling[place] *= m.At[place]
		}
		m.addend[m.ascending[0]] = -1
		m.mix(c, m.left)
	}
	m.moveDeflated(func(to, from int) { m.values[to] = m.values[from] })
	for i, r := range m.roots {
		m.values[m.from+i] = m.valueOf(r) / m.scale
	}
}

// addEntries takes the update from the elements of the halves' vectors that lie beside the split.
func (m *merger[T]) addEntries(firstFactor, secondFactor float64) {
	for row := m.from; row < m.to; row++ {
		e := entry{value: m.values[row] * m.scale, row: row}
		if row < m.split {
			e.coupling = firstFactor * m.takeInner(row)
		} else {
			e.coupling, e.support = secondFactor*m.takeInner(row), secondHalf
		}
		m.entries = append(m.entries, e)
	}
}

func (m *merger[T]) takeInner(row int) float64 {
	vector, half := m.right.Row(row), 0
	if row >= m.split {
		half = 1
	}
	if !m.right.endsOnly {
		return float64(vector[m.split-1+half])
	}
	inner := vector[1-half]
	vector[1-half] = 0
	return float64(inner)
}

// setScale returns the tolerance for deflation.
func (m *merger[T]) setScale(norm float64) float64 {
	for _, value := range m.values[m.from:m.to] {
		norm = max(norm, math.Abs(value))
	}
	m.scale = unitScale(norm)
	return deflationRoundings * roundoff[T]() * norm * m.scale
}

func (m *merger[T]) joinTridiagonal() {
	link := m.beside[m.split-1]
	tolerance := m.setScale(math.Abs(link))
	factor := math.Sqrt(math.Abs(link) * m.scale)
	m.addEntries(factor, math.Copysign(factor, link))
	m.entries = m.deflate(m.entries, tolerance, tolerance/(math.Sqrt2*factor))
}

// joinBidiagonal gives the middle row a pole at 0. One combination of the halves' null vectors goes with that
// row, and the other is the null vector of the whole.
func (m *merger[T]) joinBidiagonal() {
	middle := m.split - 1
	own, link := m.values[middle], m.beside[middle]
	tolerance := m.setScale(math.Abs(link))
	m.values[middle] = 0
	m.addEntries(own*m.scale, link*m.scale)
	m.entries[0], m.entries[middle-m.from] = m.entries[middle-m.from], m.entries[0]
	zero := &m.entries[0]
	if other := link * m.scale * m.takeInner(m.to); other != 0 {
		length := math.Hypot(zero.coupling, other)
		m.rotate(m.right, middle, m.to, zero.coupling/length, other/length)
		zero.coupling = length
	}
	if tolerance == 0 {
		m.entries = m.entries[:0]
		return
	}
	zero.support = bothHalves
	zero.coupling = math.Copysign(max(math.Abs(zero.coupling), tolerance/16), zero.coupling)
	m.entries = m.entries[:1+len(m.deflate(m.entries[1:], tolerance, tolerance))]
	if len(m.entries) > 1 {
		m.entries[1].value = max(m.entries[1].value, tolerance/2)
	}
}

// deflate sorts entries, and drops those that are solved already: their coupling is negligible, or a rotation
// moves it to a neighbour with nearly the same value.
func (m *merger[T]) deflate(entries []entry, tolerance, leastCoupling float64) []entry {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.value, b.value) })
	kept := entries[:0]
	for _, e := range entries {
		if !(math.Abs(e.coupling) > leastCoupling) {
			continue
		}
		if len(kept) > 0 {
			before := kept[len(kept)-1]
			gap, squares := e.value-before.value, e.coupling*e.coupling+before.coupling*before.coupling
			if math.Abs(gap*e.coupling*before.coupling) <= tolerance*squares {
				length := math.Sqrt(squares)
				c, s := e.coupling/length, before.coupling/length
				m.rotate(m.right, e.row, before.row, c, s)
				m.rotate(m.left, e.row, before.row, c, s)
				m.values[before.row] = (before.value + gap*s*s) / m.scale
				e.value, e.coupling = max(e.value-gap*s*s, before.value), length
				if e.support != before.support {
					e.support = bothHalves
				}
				kept = kept[:len(kept)-1]
			}
		}
		kept = append(kept, e)
	}
	return kept
}

// columnsOf returns the columns of a basis that belong to the part, and how many of them are the first half's.
func (m *merger[T]) columnsOf(b basis[T]) (own blas.Matrix[T], first int) {
	if b.endsOnly {
		return b.Matrix, 1
	}
	extra := b.Rows - len(m.values) // the null vector's
	return b.Block(0, m.from, b.Rows, m.size()+extra), m.split - m.from
}

func (m *merger[T]) rotate(b basis[T], first, second int, c, s float64) {
	if b.Data == nil {
		return
	}
	own, _ := m.columnsOf(b)
	xs, ys := own.Row(first), own.Row(second)
	for i := range xs {
		x, y := float64(xs[i]), float64(ys[i])
		xs[i], ys[i] = T(c*x+s*y), T(c*y-s*x)
	}
}

// arrange gives each entry a place, and sets up the equation.
func (m *merger[T]) arrange() {
	count := len(m.entries)
	padded := tiling.RoundUp(count, kernel.PolesPerLine)
	m.rows, m.ascending, m.roots = m.rows[:count], m.ascending[:count], m.roots[:count]
	m.At, m.weights = m.At[:padded], m.weights[:padded]
	clear(m.kept[:m.size()])
	clear(m.addend[:padded])
	m.ends = [3]int{}
	for _, e := range m.entries {
		for later := e.support + 1; later <= secondHalf; later++ {
			m.ends[later]++
		}
	}
	for rank, e := range m.entries {
		place := m.ends[e.support]
		m.ends[e.support]++
		m.rows[place], m.ascending[rank], m.kept[e.row-m.from] = e.row, place, true
		m.At[place], m.weights[place] = e.value, e.coupling*e.coupling
	}
	for place := count; place < padded; place++ {
		m.At[place], m.weights[place], m.coupling[place] = farPole, 0, 0
	}
}

// cyclesPerPole is roughly what each pole costs each root, in each stage of a merge.
const cyclesPerPole = 8

// eachRun shares out roots or poles, in whole lines.
func (m *merger[T]) eachRun(c *blas.Context, count int, body func(c *blas.Context, from, to int)) {
	const perTask = 4 * kernel.PolesPerLine
	eachRange(c, count, perTask, count*count*cyclesPerPole, body)
}

func (m *merger[T]) findRoots(c *blas.Context) {
	m.eachRun(c, len(m.roots), func(c *blas.Context, from, to int) {
		for rank := from; rank < to; rank++ {
			findRoot(c, &m.equation, rank, &m.roots[rank])
		}
	})
}

// recouple finds the update for which the computed roots are exact. Its vectors are then orthogonal.
func (m *merger[T]) recouple(c *blas.Context) {
	m.eachRun(c, len(m.At), func(c *blas.Context, from, to int) {
		kernel.Products(c, kernel.Poles{At: m.At[from:to], Squared: m.Squared}, m.roots, m.coupling[from:to])
	})
	for rank, place := range m.ascending {
		m.coupling[place] = math.Copysign(math.Sqrt(math.Abs(m.coupling[place])), m.entries[rank].coupling)
	}
	clear(m.coupling[len(m.rows):len(m.At)])
}

// mix replaces the kept vectors by those of the roots, in the part's first rows.
func (m *merger[T]) mix(c *blas.Context, b basis[T]) {
	own, first := m.columnsOf(b)
	count := len(m.rows)
	gathered := blas.RowMajor(m.gathered, count, own.Columns)
	mixing := blas.RowMajor(m.mixing, count, len(m.At))
	m.eachRun(c, count, func(c *blas.Context, from, to int) {
		for i := from; i < to; i++ {
			copy(gathered.Row(i), own.Row(m.rows[i]))
			kernel.Vector(c, m.Poles, &m.roots[i], m.coupling, m.addend, mixing.Row(i))
		}
	})
	m.moveDeflated(func(to, from int) { copy(own.Row(to), own.Row(from)) })
	half := func(places, columns part) {
		shares := mixing.Block(0, places.from, count, places.size())
		vectors := gathered.Block(places.from, columns.from, places.size(), columns.size())
		if places.size() == 0 {
			own.Block(m.from, columns.from, count, columns.size()).Clear()
			return
		}
		blas.Gemm(c, 1, shares, vectors, 0, own.Block(m.from, columns.from, count, columns.size()))
	}
	half(part{0, m.ends[bothHalves]}, part{0, first})
	half(part{m.ends[firstHalf], count}, part{first, own.Columns})
}

// moveDeflated empties the part's first rows, into the later ones whose vectors were kept.
func (m *merger[T]) moveDeflated(move func(to, from int)) {
	free := len(m.rows)
	for i, kept := range m.kept[:len(m.rows)] {
		if kept {
			continue
		}
		for !m.kept[free] {
			free++
		}
		move(m.from+free, m.from+i)
		free++
	}
}
