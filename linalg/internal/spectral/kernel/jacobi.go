package kernel

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
)

// The arguments of sweepKernel.
const (
	sweepRows      = iota
	sweepPairs     // pairWords offsets in bytes for each pair, round by round
	sweepRotations // room for rotationVectors for each pair of a round
	sweepState
	sweepPlaces // for each row and column of a symmetric matrix, the offset of that element in the upper triangle
	sweepArguments
)

// rotationVectors is the room that one rotation takes.
const rotationVectors = 4

// Sweep describes the kernel for one sweep of Jacobi's method, with a matrix in each lane.
// Each row is followed by a row of the vectors, which is rotated with it. A lane that has converged is left as it is.
//
// The pairs of a round are disjoint. All their rotations are found before any is applied, so that the processor
// overlaps their square roots and divisions.
type Sweep struct {
	Rows, Columns int
	Vectors       bool
	Symmetric     bool // rotate the upper triangle to a diagonal, and not the rows until they are orthogonal
}

// width returns the elements in a row, with those of its vector.
func (k Sweep) width() int {
	if k.Vectors {
		return k.Columns + k.Rows
	}
	return k.Columns
}

// Stride returns the elements from one row to the next. It is odd, so that a column spreads over the cache's sets.
func (k Sweep) Stride() int { return k.width() | 1 }

// rounds returns the number of rounds in a sweep. Each has Rows/2 pairs.
func (k Sweep) rounds() int { return k.Rows - 1 + k.Rows%2 }

// The largest matrices that a Sweep takes.
const (
	MostSweepRows    = 16
	MostSweepColumns = 32
)

const sweepVariants = 4 * MostSweepRows * MostSweepColumns

func (k Sweep) variant() int {
	variant := 4 * ((k.Rows-1)*MostSweepColumns + k.Columns - 1)
	if k.Vectors {
		variant |= 1
	}
	if k.Symmetric {
		variant |= 2
	}
	return variant
}

// Sweeper is a group of matrices, with what the kernel needs for them.
type Sweeper[T blas.Float] struct {
	Sweep
	lanes          int
	elements       []T // by row, column and lane
	state, scratch []T
	pairs, places  []int64
}

// NewSweeper allocates a group, in a context that has a Machine.
func NewSweeper[T blas.Float](c *blas.Context, k Sweep) Sweeper[T] {
	lanes := blas.Lanes[T](c)
	s := Sweeper[T]{
		Sweep: k, lanes: lanes, elements: blas.Alloc[T](c, k.Rows*k.Stride()*lanes),
		state:   blas.Alloc[T](c, stateVectors*lanes),
		scratch: blas.Alloc[T](c, max(k.Rows*rotationVectors, k.qlVectors())*lanes),
		pairs:   blas.Alloc[int64](c, k.Rows*k.Rows*pairWords)[:0], places: blas.Alloc[int64](c, k.Rows*k.Rows),
	}
	for p := range k.Rows {
		for q := range k.Rows {
			s.places[p*k.Rows+q] = int64((min(p, q)*k.Stride() + max(p, q)) * c.Machine.VectorBytes)
		}
	}
	add := func(p, q int) {
		first, second := int64(min(p, q)*c.Machine.VectorBytes), int64(max(p, q)*c.Machine.VectorBytes)
		s.pairs = append(s.pairs, first*int64(k.Stride()), second*int64(k.Stride()), first, second)
		s.pairs = append(s.pairs, int64(8*k.Rows*min(p, q)), int64(8*k.Rows*max(p, q)))
	}
	// A round-robin tournament. The row that has no opponent in a round meets the last, if their number is even.
	rounds := k.rounds()
	for round := range rounds {
		if k.Rows%2 == 0 {
			add(round, rounds)
		}
		for step := 1; step <= rounds/2; step++ {
			add((round+step)%rounds, (round+rounds-step)%rounds)
		}
	}
	return s
}

// Run makes one sweep, and reports whether it changed any lane.
func (s *Sweeper[T]) Run(c *blas.Context) bool {
	blas.Call[T](c, sweepKernel, s.variant(),
		blas.Address(s.elements), blas.Address(s.pairs), blas.Address(s.scratch), blas.Address(s.state),
		blas.Address(s.places))
	return slices.Contains(s.state[stateTurned*s.lanes:][:s.lanes], 1)
}

var sweepKernel = newGroupKernel(sweepArguments, func(g groupWriter) {
	b, k := g.b, g.Sweep
	w := sweepWriter{groupWriter: g, round: b.Copy(b.Argument(sweepPairs)), turned: g.number(0).Variable(1)}
	b.Times(k.rounds(), func() {
		if k.Symmetric {
			w.eachPair(w.findSymmetric)
			w.eachPair(w.rotateSymmetric)
		} else {
			w.eachPair(w.findOneSided)
			w.eachPair(w.rotateRows)
		}
		b.Advance(w.round, k.Rows/2*pairWords*8)
	})
	w.store(b.Argument(sweepState), stateTurned, w.turned)
	w.store(b.Argument(sweepState), stateTolerance, w.squaredTolerance())
})

type sweepWriter struct {
	groupWriter
	round  vm.Scalar
	turned vm.Value
}

// pair has the addresses of a pair's offsets and of its rotation.
type pair struct{ offsets, rotation vm.Scalar }

// The vectors of a rotation.
const (
	sine = iota
	halfTangent
	newFirst // the diagonal after a symmetric rotation
	newSecond
)

func (w sweepWriter) eachPair(visit func(pair)) {
	p := pair{w.b.Copy(w.round), w.b.Copy(w.b.Argument(sweepRotations))}
	w.b.Times(w.Rows/2, func() {
		visit(p)
		w.b.Advance(p.offsets, pairWords*8)
		w.b.Advance(p.rotation, rotationVectors*w.b.Machine.VectorBytes)
	})
}

// locate adds some of a pair's offsets to the address of the matrix.
func (w sweepWriter) locate(p pair, offsets ...int) vm.Scalar {
	at := w.b.Copy(w.b.Argument(sweepRows))
	for _, number := range offsets {
		w.b.AdvanceBy(at, w.b.LoadInteger(vm.At(p.offsets, 8*number)))
	}
	return at
}

// The offsets of a pair p < q: of its rows, of its columns within a row, and of its rows of places.
const (
	firstRow = iota
	secondRow
	firstColumn
	secondColumn
	firstPlaces
	secondPlaces
	pairWords
)

// find stores the rotation that diagonalises [first off; off second], or none where needed is clear.
// It returns the tangent.
func (w sweepWriter) find(p pair, first, second, off, needed vm.Value) vm.Value {
	zero, one := off.Const(0), off.Const(1)
	difference := second.Sub(first)
	sign := difference.And(off.SignBit())
	opposite := needed.Select(off.Add(off).Xor(sign), zero)
	distance := needed.Select(difference.Xor(sign), one)
	squared := opposite.Mul(opposite)
	adjacent := distance.Add(distance.MulAdd(distance, squared).Apply(vm.Sqrt))
	hypotenuse := adjacent.MulAdd(adjacent, squared).Apply(vm.Sqrt)
	w.store(p.rotation, sine, opposite.Div(hypotenuse))
	w.store(p.rotation, halfTangent, opposite.Div(hypotenuse.Add(adjacent)))
	w.turned.Set(needed.Select(one, w.turned))
	if !w.Symmetric {
		return zero
	}
	return opposite.Div(adjacent)
}

func (w sweepWriter) findSymmetric(p pair) {
	first := w.load(w.locate(p, firstRow, firstColumn), 0)
	second := w.load(w.locate(p, secondRow, secondColumn), 0)
	off := w.load(w.locate(p, firstRow, secondColumn), 0)
	size := first.Mul(second).And(off.SignBit().Not())
	limit := size.MulAdd(off.Const(w.roundoff()*w.roundoff()), w.load(w.b.Argument(sweepState), stateNegligible))
	tangent := w.find(p, first, second, off, limit.Less(off.Mul(off)))
	w.store(p.rotation, newFirst, tangent.Apply(vm.NegMulAdd, off, first))
	w.store(p.rotation, newSecond, tangent.MulAdd(off, second))
}

func (w sweepWriter) findOneSided(p pair) {
	const chains = 2
	ofFirst, ofSecond := w.locate(p, firstRow), w.locate(p, secondRow)
	var sums [3]vm.Value
	for i := range sums {
		sums[i] = w.b.Const(w.DType, 0).Variable(chains)
	}
	for column := range w.Columns {
		x, y := w.load(ofFirst, column), w.load(ofSecond, column)
		for i, factors := range [][2]vm.Value{{x, x}, {y, y}, {x, y}} {
			sum := sums[i].Part(column % chains)
			sum.Update(vm.MulAdd, factors[0], factors[1], sum)
		}
	}
	for i, sum := range sums {
		sums[i] = sum.FoldParts(vm.Value.Add)
	}
	first, second, off := sums[0], sums[1], sums[2]
	oblique := first.Mul(second).Mul(w.load(w.b.Argument(sweepState), stateTolerance)).Less(off.Mul(off))
	negligible := w.load(w.b.Argument(sweepState), stateNegligible)
	w.find(p, first, second, off, oblique.And(negligible.Less(first.Min(second))))
}

// ifTurned runs body unless no lane turns, as is usual in the last sweeps. Body says which elements to rotate.
func (w sweepWriter) ifTurned(p pair, body func(rotate func(first, second vm.Address))) {
	s, tau := w.load(p.rotation, sine), w.load(p.rotation, halfTangent)
	s.NotEqual(s.Const(0)).While(func(vm.Value) vm.Value {
		// This is Rutishauser's form, in which a cosine that rounds to 1 does not lengthen the vectors.
		body(func(first, second vm.Address) {
			x, y := w.b.Load(w.DType, first, w.b.Lanes), w.b.Load(w.DType, second, w.b.Lanes)
			w.b.Store(w.DType, first, w.b.Lanes, s.Apply(vm.NegMulAdd, tau.MulAdd(x, y), x))
			w.b.Store(w.DType, second, w.b.Lanes, s.MulAdd(tau.Apply(vm.NegMulAdd, y, x), y))
		})
		return w.b.Bits(dtype.Bool, 0)
	})
}

// alongRows visits the elements of a pair's rows, from a column on.
func (w sweepWriter) alongRows(p pair, from int, visit func(first, second vm.Address)) {
	first, second := w.locate(p, firstRow), w.locate(p, secondRow)
	for column := from; column < w.width(); column++ {
		visit(vm.At(first, column*w.b.Machine.VectorBytes), vm.At(second, column*w.b.Machine.VectorBytes))
	}
}

func (w sweepWriter) rotateRows(p pair) {
	w.ifTurned(p, func(rotate func(first, second vm.Address)) { w.alongRows(p, 0, rotate) })
}

// rotateSymmetric spoils the three elements where the pair's rows and columns cross, and then sets them.
func (w sweepWriter) rotateSymmetric(p pair) {
	b := w.b
	w.ifTurned(p, func(rotate func(first, second vm.Address)) {
		matrix := b.Copy(b.Argument(sweepRows))
		first, second := b.Copy(b.Argument(sweepPlaces)), b.Copy(b.Argument(sweepPlaces))
		b.AdvanceBy(first, b.LoadInteger(vm.At(p.offsets, 8*firstPlaces)))
		b.AdvanceBy(second, b.LoadInteger(vm.At(p.offsets, 8*secondPlaces)))
		element := func(places vm.Scalar, column int) vm.Address {
			return vm.Address{Base: matrix, Index: b.LoadInteger(vm.At(places, 8*column)), Scale: 1}
		}
		for column := range w.Columns {
			rotate(element(first, column), element(second, column))
		}
		w.alongRows(p, w.Columns, rotate)
	})
	w.store(w.locate(p, firstRow, firstColumn), 0, w.load(p.rotation, newFirst))
	w.store(w.locate(p, secondRow, secondColumn), 0, w.load(p.rotation, newSecond))
	w.store(w.locate(p, firstRow, secondColumn), 0, b.Const(w.DType, 0))
}
