package kernel

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Winograd's method convolves as a product of polynomials, which it evaluates at 0, at infinity, and at pairs of
// opposite points. These are the pairs for each number of points. For 6 they lose about a quarter as much to rounding
// as ±1 and ±2. F32 holds their products exactly.
var pointPairs = map[int][]float64{4: {1}, 6: {0.625, 1.5}, 8: {0.5, 1, 2}}

// Stage is one of the three transforms of Winograd's method.
type Stage uint8

// The stages.
const (
	OfInputs  Stage = iota // from the pixels under a tile to points
	OfWeights              // from taps to points
	OfResults              // from the points' products to a tile
)

// Winograd describes the kernel that transforms a run of tiles, a vector of channels at a time.
// It writes whole vectors. Strides count the source's elements, and the result's 32-bit words.
//
// Floats give F32. Bytes give points of I16, of which a weight's fills half of a word, and their results are exact.
type Winograd struct {
	Stage         Stage
	Type          dtype.DType // of the source
	Down, Along   plan.WinogradAxis
	Channels      int
	Rows, Columns Range // of the source; the others are zero

	FromTile, FromRow, FromColumn, FromChannel int
	ToTile, ToRow, ToColumn                    int
}

// The arguments of a Winograd.
const (
	WinogradFrom = iota
	WinogradTo
	WinogradTiles
	WinogradChecks // for OfResults of floats, the address of an F32 for each tile: 0 if it is all finite, or else NaN
	winogradArguments
)

// AppendKey implements Description.
func (w Winograd) AppendKey(key []byte) []byte {
	return ir.AppendInts(append(key, 'W', byte(w.Stage), byte(w.Type)), []int{
		w.Down.Tile, w.Down.Points, w.Along.Tile, w.Along.Points,
		w.Channels, w.Rows.First, w.Rows.End, w.Columns.First, w.Columns.End,
		w.FromTile, w.FromRow, w.FromColumn, w.FromChannel, w.ToTile, w.ToRow, w.ToColumn,
	})
}

// Write implements Description.
func (w Winograd) Write(m *vm.Machine) *vm.Builder {
	const size = 4
	b := vm.NewBuilder(m, size, winogradArguments)
	tileFrom := b.Copy(b.Argument(WinogradFrom))
	tileTo := b.Copy(b.Argument(WinogradTo))
	checks := b.Copy(b.Argument(WinogradChecks))
	isChecked := w.Stage == OfResults && !w.isInteger()
	stored, step := w.destination()
	b.Repeat(b.Argument(WinogradTiles), func() {
		from, to, check := b.Copy(tileFrom), b.Copy(tileTo), b.Const(dtype.F32, 0).Variable(1)
		vector := func(channels int) {
			w.transform(b, from, channels, func(column int, values []vm.Value) {
				total := values[0]
				for row, v := range values {
					if w.Stage == OfResults && w.isInteger() {
						v = w.unscaled(v)
					}
					run := vm.Run{Start: vm.At(to, (row*w.ToRow+column*w.ToColumn)*size), Stride: step, Count: b.Lanes}
					b.StoreRuns(stored, 1, func(int) vm.Run { return run }, v)
					if isChecked && row > 0 {
						total = total.Add(v)
					}
				}
				if isChecked {
					check.Update(vm.MulAdd, total, total.Const(0), check)
				}
			})
			b.Advance(from, b.Lanes*w.FromChannel*w.Type.Size())
			b.Advance(to, b.Lanes*step)
		}
		b.Times(w.Channels/b.Lanes, func() { vector(b.Lanes) })
		if rest := w.Channels % b.Lanes; rest > 0 {
			vector(rest)
		}
		if isChecked {
			b.Store(dtype.F32, vm.At(checks, 0), 1, check.Fold(vm.Value.Add))
			b.Advance(checks, size)
		}
		b.Advance(tileFrom, w.FromTile*w.Type.Size())
		b.Advance(tileTo, w.ToTile*size)
	})
	return b
}

func (w Winograd) isInteger() bool { return w.Type.Is(dtype.Integer) }

// destination returns the type that is written, and the bytes from one channel to the next.
func (w Winograd) destination() (stored dtype.DType, step int) {
	switch {
	case !w.isInteger():
		return dtype.F32, 4
	case w.Stage == OfInputs:
		return dtype.I16, 2
	case w.Stage == OfWeights:
		return dtype.I16, 4
	}
	return dtype.I32, 4
}

// transform goes along each row of one tile and then down each column, which it hands to store.
func (w Winograd) transform(b *vm.Builder, from vm.Scalar, channels int, store func(column int, values []vm.Value)) {
	rows := make([][]vm.Value, w.sourceLength(w.Down))
	for row := range rows {
		line := make([]vm.Value, w.sourceLength(w.Along))
		for column := range line {
			line[column] = b.Const(vm.LaneType(w.Type), 0)
			if w.Rows.Has(row) && w.Columns.Has(column) {
				at := vm.At(from, (row*w.FromRow+column*w.FromColumn)*w.Type.Size())
				line[column] = loadStrided(b, w.Type, at, channels, w.FromChannel)
			}
		}
		rows[row] = w.line(line, w.Along)
	}
	for column := range rows[0] {
		line := make([]vm.Value, len(rows))
		for row := range line {
			line[row] = rows[row][column]
		}
		store(column, w.line(line, w.Down))
	}
}

func (w Winograd) sourceLength(axis plan.WinogradAxis) int {
	if w.Stage == OfWeights {
		return axis.Taps()
	}
	return axis.Points
}

// line transforms along one axis. The points are in the order 0, each pair, infinity.
func (w Winograd) line(v []vm.Value, axis plan.WinogradAxis) []vm.Value {
	switch pairs := pointPairs[axis.Points]; {
	case axis.Tile == 1:
		return v
	case w.isInteger():
		return w.integerLine(v, axis.Tile)
	case w.Stage == OfInputs:
		return inputsToPoints(v, pairs)
	case w.Stage == OfWeights:
		return tapsToPoints(v, pairs)
	default:
		return pointsToOutputs(v, pairs, axis.Tile)
	}
}

// plus returns sum + factor*v.
func plus(sum vm.Value, factor float64, v vm.Value) vm.Value {
	switch {
	case factor == 1:
		return sum.Add(v)
	case factor == -1:
		return sum.Sub(v)
	case factor < 0: // which shares a register with the opposite factor
		return v.Apply(vm.NegMulAdd, v.Const(-factor), sum)
	}
	return v.MulAdd(v.Const(factor), sum)
}

// inputsToPoints weights d, for each point, by the coefficients of the polynomial whose roots are the other points.
func inputsToPoints(d []vm.Value, pairs []float64) []vm.Value {
	// withRoots takes every second one of d, and gives the polynomial the roots of all pairs but one.
	withRoots := func(d []vm.Value, except float64) []vm.Value {
		for _, point := range pairs {
			if point == except {
				continue
			}
			next := make([]vm.Value, len(d)-2)
			for i := 0; i < len(next); i += 2 {
				next[i] = plus(d[i+2], -point*point, d[i])
			}
			d = next
		}
		return d
	}
	last, first := len(d)-1, pairs[0]
	evens, odds := withRoots(d[:last], first), withRoots(d[1:], first)
	points := []vm.Value{plus(evens[2], -first*first, evens[0])}
	infinity := plus(odds[2], -first*first, odds[0])
	even, odd := evens[2], odds[0]
	for _, point := range pairs {
		if point != first {
			even, odd = withRoots(d[2:last], point)[0], withRoots(d[1:last-1], point)[0]
		}
		points = append(points, plus(even, point, odd), plus(even, -point, odd))
	}
	return append(points, infinity)
}

// tapsToPoints evaluates the taps' polynomial at each point, over that point's distances to the others.
func tapsToPoints(g []vm.Value, pairs []float64) []vm.Value {
	points, fromZero := make([]vm.Value, 1), 1.0
	for _, point := range pairs {
		distances := 2 * point * point
		for _, other := range pairs {
			if other != point {
				distances *= point*point - other*other
			}
		}
		even, odd, scale := g[0], g[1], g[0].Const(1/distances)
		for power := 2; power < len(g); power++ {
			if power%2 == 0 {
				even = plus(even, math.Pow(point, float64(power)), g[power])
			} else {
				odd = plus(odd, math.Pow(point, float64(power-1)), g[power])
			}
		}
		points = append(points, plus(even, point, odd).Mul(scale), plus(even, -point, odd).Mul(scale))
		fromZero *= -point * point
	}
	points[0] = g[0].Mul(g[0].Const(1 / fromZero))
	return append(points, g[len(g)-1])
}

// pointsToOutputs weights each point's product by a power of the point.
func pointsToOutputs(m []vm.Value, pairs []float64, tile int) []vm.Value {
	outputs := make([]vm.Value, tile)
	outputs[0], outputs[len(outputs)-1] = m[0], m[len(m)-1]
	for i, point := range pairs {
		byParity := [2]vm.Value{m[2*i+1].Add(m[2*i+2]), m[2*i+1].Sub(m[2*i+2])}
		for power, sum := range outputs {
			if term, factor := byParity[power%2], math.Pow(point, float64(power)); sum.Parts == 0 {
				outputs[power] = term.Mul(term.Const(factor))
			} else {
				outputs[power] = plus(sum, factor, term)
			}
		}
	}
	return outputs
}
