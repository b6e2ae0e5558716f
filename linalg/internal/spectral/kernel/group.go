package kernel

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
)

// Headroom is the size to which Jacobi's method scales a matrix.
// In F32, the fourth powers of its largest and its least useful elements are then both normal.
const Headroom = 0x1p20

// NearlyLargest is the share of a vector's largest magnitude that counts as a tie in choosing its sign.
const NearlyLargest = 0.999

// The vectors of a Sweeper's state.
const (
	stateNegligible = iota // the square of an element off the diagonal, or of the length of a row
	stateTurned            // 1 where the last sweep changed a lane
	stateTolerance         // the square of the cosine at which rows count as orthogonal in the next sweep
	stateUnit              // what an element of 1 stands for, after the lift
	stateDrop              // undoes the lift of a small matrix, and is NaN for one that is not finite
	stateRank
	stateVectors
)

// Begin scales a group of matrices into the Sweeper. Each element of a is a vector.
func (s *Sweeper[T]) Begin(c *blas.Context, a blas.Matrix[T]) {
	blas.Call[T](c, beginKernel, s.variant(), blas.Address(s.elements), blas.Address(s.state),
		blas.Address(a.Data), s.bytes(a.RowStride), s.bytes(a.ColumnStride))
}

// Finish writes the values in order, and the vectors with their signs chosen. Each element of them is a vector.
// Right vectors from the Rank on are unspecified.
func (s *Sweeper[T]) Finish(c *blas.Context, values []T, left, right blas.Matrix[T]) {
	blas.Call[T](c, finishKernel, s.variant(),
		blas.Address(s.elements), blas.Address(s.state), blas.Address(s.scratch), blas.Address(values),
		blas.Address(left.Data), s.bytes(left.RowStride), s.bytes(left.ColumnStride),
		blas.Address(right.Data), s.bytes(right.RowStride), s.bytes(right.ColumnStride))
}

// Rank returns how many of a lane's singular values Finish found not to be negligible.
func (s *Sweeper[T]) Rank(lane int) int { return int(s.state[stateRank*s.lanes+lane]) }

func (s *Sweeper[T]) bytes(vectors int) uint64 { return blas.Bytes[T](vectors * s.lanes) }

// groupWriter writes a kernel for a Sweeper. It counts addresses in vectors.
type groupWriter struct {
	Sweep
	DType dtype.DType
	b     *vm.Builder
}

func newGroupKernel(arguments int, write func(groupWriter)) *blas.Kernel {
	return blas.NewKernel(arguments, sweepVariants, func(b blas.Writer, variant int) {
		k := Sweep{
			Rows: variant/4/MostSweepColumns + 1, Columns: variant/4%MostSweepColumns + 1,
			Vectors: variant&1 != 0, Symmetric: variant&2 != 0,
		}
		write(groupWriter{k, b.Type, b.Builder})
	})
}

func (w groupWriter) load(base vm.Scalar, element int) vm.Value {
	return w.b.Load(w.DType, vm.At(base, element*w.b.Machine.VectorBytes), w.b.Lanes)
}

func (w groupWriter) store(base vm.Scalar, element int, v vm.Value) {
	w.b.Store(w.DType, vm.At(base, element*w.b.Machine.VectorBytes), w.b.Lanes, v)
}

// at returns a new pointer to an element.
func (w groupWriter) at(base vm.Scalar, element int) vm.Scalar {
	return w.b.Locate(vm.At(base, element*w.b.Machine.VectorBytes))
}

func (w groupWriter) step(pointer vm.Scalar, elements int) {
	w.b.Advance(pointer, elements*w.b.Machine.VectorBytes)
}

// eachRow loops over so many rows, which lie a stride apart.
func (w groupWriter) eachRow(first vm.Scalar, count, stride int, body func(row vm.Scalar)) {
	row := w.b.Copy(first)
	w.b.Times(count, func() {
		body(row)
		w.step(row, stride)
	})
}

func (w groupWriter) number(v float64) vm.Value { return w.b.Const(w.DType, v) }

func (w groupWriter) roundoff() float64 {
	if w.DType == dtype.F32 {
		return 0x1p-24
	}
	return 0x1p-53
}

// squaredTolerance is the square of the error of a dot product of unit rows.
func (w groupWriter) squaredTolerance() vm.Value {
	return w.number(w.roundoff() * w.roundoff() * float64(max(w.Columns, 4)))
}

func (w groupWriter) leastNormal() float64 {
	if w.DType == dtype.F32 {
		return 0x1p-126
	}
	return 0x1p-1022
}

// largest returns the greatest magnitude among so many finite elements.
func (w groupWriter) largest(row vm.Scalar, first, count int) vm.Value {
	largest := w.number(0)
	for j := range count {
		largest = blas.Abs(w.load(row, first+j)).Max(largest)
	}
	return largest
}

// powerOfTwo rounds a magnitude down to a power of two, but not below least.
func (w groupWriter) powerOfTwo(magnitude vm.Value, least float64) vm.Value {
	return magnitude.And(w.number(math.Inf(1))).Max(w.number(least))
}

var beginKernel = newGroupKernel(5, func(w groupWriter) {
	b, zero, one, infinity := w.b, w.number(0), w.number(1), w.number(math.Inf(1))
	elements, state := b.Copy(b.Argument(0)), b.Copy(b.Argument(1))
	source, rowStep, columnStep := b.Copy(b.Argument(2)), b.Copy(b.Argument(3)), b.Copy(b.Argument(4))

	// The part of a symmetric matrix that is not read is left out of the largest magnitude.
	largest, diagonal := zero.Variable(1), zero.Variable(1)
	w.eachRow(elements, w.Rows, w.Stride(), func(row vm.Scalar) {
		from, own := b.Copy(source), zero
		for j := range w.Columns {
			element, column := w.load(from, 0), w.number(float64(j))
			if w.Symmetric {
				element = column.Less(diagonal).Select(zero, element)
			}
			w.store(row, j, element)
			own = blas.Abs(element).Min(infinity).Max(own) // NaN counts as infinite
			if w.Vectors && j < w.Rows {
				w.store(row, w.Columns+j, column.Equal(diagonal).Select(one, zero))
			}
			b.AdvanceBy(from, columnStep)
		}
		largest.Set(own.Max(largest))
		diagonal.Set(diagonal.Add(one))
		b.AdvanceBy(source, rowStep)
	})

	// No one factor takes a subnormal number to the Headroom, so small matrices are lifted first.
	finite, squaredRoundoff := largest.Less(infinity), w.roundoff()*w.roundoff()
	isSmall := largest.Less(one)
	lift := isSmall.Select(w.number(1/squaredRoundoff), one)
	lifted := finite.Select(largest.Mul(lift), zero)
	unit := w.powerOfTwo(lifted, Headroom*w.leastNormal()).Mul(w.number(1 / Headroom))
	scale := one.Div(unit)
	w.eachRow(elements, w.Rows, w.Stride(), func(row vm.Scalar) {
		for j := range w.Columns {
			w.store(row, j, finite.Select(w.load(row, j).Mul(lift).Mul(scale), zero))
		}
	})

	share := w.roundoff() / 4
	if w.Symmetric {
		share *= w.roundoff()
	}
	negligible := lifted.Mul(scale).Mul(w.number(share))
	w.store(state, stateNegligible, negligible.Mul(negligible))
	w.store(state, stateTolerance, w.squaredTolerance())
	w.store(state, stateUnit, unit)
	w.store(state, stateDrop, finite.Select(isSmall.Select(w.number(squaredRoundoff), one), w.number(math.NaN())))
})

// The arguments of finishKernel. A side's vectors are followed by their two strides.
const (
	finishElements = iota
	finishState
	finishScratch // the values, and then the place of each
	finishValues
	finishLeft
	finishRight     = finishLeft + 3
	finishArguments = finishRight + 3
)

var finishKernel = newGroupKernel(finishArguments, func(w groupWriter) {
	b := w.b
	elements, values := b.Copy(b.Argument(finishElements)), b.Copy(b.Argument(finishScratch))
	w.normalize(elements, values)
	places := w.at(values, w.Rows)
	w.findPlaces(values, places)

	state, to := b.Copy(b.Argument(finishState)), b.Copy(b.Argument(finishValues))
	w.eachPlace(func(place vm.Value) {
		value := w.gather(places, place, values, 1, 1)[0].Add(w.number(0))
		w.store(to, 0, value.Mul(w.load(state, stateUnit)).Mul(w.load(state, stateDrop)))
		w.step(to, 1)
	})
	if w.Vectors {
		w.putVectors(places, w.at(elements, w.Columns), w.Rows, finishLeft)
	}
	if w.Vectors && !w.Symmetric {
		w.putVectors(places, elements, w.Columns, finishRight)
	}
})

// normalize stores the value of each row, and gives its vectors their sign and unit length.
// Adding 0 removes the sign of a zero, which the rotations of other lanes may have changed.
func (w groupWriter) normalize(elements, values vm.Scalar) {
	zero, one, state := w.number(0), w.number(1), w.b.Copy(w.b.Argument(finishState))
	drop := w.load(state, stateDrop)
	spoilt := drop.NotEqual(drop)
	rank, diagonal, to := zero.Variable(1), w.b.Copy(elements), w.b.Copy(values)
	w.eachRow(elements, w.Rows, w.Stride(), func(row vm.Scalar) {
		var value vm.Value
		if w.Symmetric {
			value = w.load(diagonal, 0)
			w.step(diagonal, w.Stride()+1)
		} else {
			value = w.length(row)
		}
		w.store(to, 0, value)
		w.step(to, 1)
		if !w.Vectors {
			return
		}
		sign := spoilt.Select(drop, w.sign(row))
		for j := w.Columns; j < w.width(); j++ {
			w.store(row, j, w.load(row, j).MulAdd(sign, zero))
		}
		if w.Symmetric {
			return
		}
		counts := w.load(state, stateNegligible).Mul(w.number(2)).Less(value.Mul(value))
		rank.Set(rank.Add(counts.Or(spoilt).Select(one, zero)))
		divisor := value.Mul(sign)
		for j := range w.Columns {
			w.store(row, j, w.load(row, j).Div(divisor).Add(zero))
		}
	})
	w.store(state, stateRank, rank)
}

// length returns a row's norm. Scaling keeps the squares of a short row, and Kahan's sum keeps their low bits.
func (w groupWriter) length(row vm.Scalar) vm.Value {
	unit := w.powerOfTwo(w.largest(row, 0, w.Columns), w.leastNormal())
	scale, sum, lost := w.number(1).Div(unit), w.number(0), w.number(0)
	for j := range w.Columns {
		element := w.load(row, j).Mul(scale)
		term := element.MulAdd(element, lost)
		next := sum.Add(term)
		sum, lost = next, term.Sub(next.Sub(sum))
	}
	root := sum.Apply(vm.Sqrt)
	excess := root.Apply(vm.NegMulAdd, root, sum).Add(lost)
	return root.Add(excess.Div(root.Add(root).Max(w.number(w.leastNormal())))).Mul(unit)
}

// sign returns the sign of the first element of a row's vector that is nearly the largest.
func (w groupWriter) sign(row vm.Scalar) vm.Value {
	limit, chosen := w.largest(row, w.Columns, w.Rows).Mul(w.number(NearlyLargest)), w.number(1)
	for j := w.width() - 1; j >= w.Columns; j-- {
		element := w.load(row, j)
		chosen = limit.LessEqual(blas.Abs(element)).Select(element, chosen)
	}
	return chosen.And(chosen.SignBit()).Or(w.number(1))
}

// findPlaces counts the values that go before each. Equal ones keep their order.
func (w groupWriter) findPlaces(values, places vm.Scalar) {
	for i := range w.Rows {
		own, place := w.load(values, i), w.number(0)
		for j := range w.Rows {
			if j == i {
				continue
			}
			lower, higher, compare := w.load(values, j), own, vm.Value.Less
			if !w.Symmetric {
				lower, higher = higher, lower
			}
			if j < i {
				compare = vm.Value.LessEqual
			}
			place = place.Add(compare(lower, higher).Select(w.number(1), w.number(0)))
		}
		w.store(places, i, place)
	}
}

func (w groupWriter) eachPlace(body func(place vm.Value)) {
	place := w.number(0).Variable(1)
	w.b.Times(w.Rows, func() {
		body(place)
		place.Set(place.Add(w.number(1)))
	})
}

// gather returns so many elements of the row that has a place, which is another row in each lane.
func (w groupWriter) gather(places vm.Scalar, place vm.Value, rows vm.Scalar, stride, count int) []vm.Value {
	found := make([]vm.Value, count)
	for i := range w.Rows {
		matches := w.load(places, i).Equal(place)
		for j := range found {
			if element := w.load(rows, i*stride+j); i == 0 {
				found[j] = element
			} else {
				found[j] = matches.Select(element, found[j])
			}
		}
	}
	return found
}

// putVectors writes rows of so many elements, in the order of their places, to the side that an argument gives.
func (w groupWriter) putVectors(places, rows vm.Scalar, length, argument int) {
	const atOnce = 8 // fit in registers
	b := w.b
	first, rowStep, columnStep := b.Copy(b.Argument(argument)), b.Argument(argument+1), b.Argument(argument+2)
	w.eachPlace(func(place vm.Value) {
		to := b.Copy(first)
		for j := 0; j < length; j += atOnce {
			for _, element := range w.gather(places, place, w.at(rows, j), w.Stride(), min(atOnce, length-j)) {
				w.store(to, 0, element)
				b.AdvanceBy(to, columnStep)
			}
		}
		b.AdvanceBy(first, rowStep)
	})
}
