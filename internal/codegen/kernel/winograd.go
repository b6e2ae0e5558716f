package kernel

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Winograd's method convolves three taps as a product of polynomials, which it evaluates at 0, at
// infinity, and at pairs of opposite points: one pair for a tile of 2 outputs, and two for 4.
// These pairs lose about a quarter as much to rounding as ±1 and ±2, and F32 holds their products exactly.
var pointPairs = map[int][]float64{2: {1}, 4: {0.625, 1.5}}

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
	Height, Width int         // of a tile of outputs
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
		w.Height, w.Width, w.Channels, w.Rows.First, w.Rows.End, w.Columns.First, w.Columns.End,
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
	rows := make([][]vm.Value, w.sourceLength(w.Height))
	for row := range rows {
		line := make([]vm.Value, w.sourceLength(w.Width))
		for column := range line {
			line[column] = b.Const(vm.LaneType(w.Type), 0)
			if w.Rows.Has(row) && w.Columns.Has(column) {
				at := vm.At(from, (row*w.FromRow+column*w.FromColumn)*w.Type.Size())
				line[column] = loadStrided(b, w.Type, at, channels, w.FromChannel)
			}
		}
		rows[row] = w.line(line, w.Width)
	}
	for column := range rows[0] {
		line := make([]vm.Value, len(rows))
		for row := range line {
			line[row] = rows[row][column]
		}
		store(column, w.line(line, w.Height))
	}
}

func (w Winograd) sourceLength(tile int) int {
	if w.Stage == OfWeights {
		return plan.WinogradPoints(tile) - tile + 1
	}
	return plan.WinogradPoints(tile)
}

// line transforms along one axis. The points are in the order 0, each pair, infinity.
func (w Winograd) line(v []vm.Value, tile int) []vm.Value {
	switch pairs := pointPairs[tile]; {
	case tile == 1:
		return v
	case w.isInteger():
		return w.integerLine(v, tile)
	case w.Stage == OfInputs:
		return inputsToPoints(v, pairs)
	case w.Stage == OfWeights:
		return tapsToPoints(v, pairs)
	default:
		return pointsToOutputs(v, pairs)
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
	if len(pairs) == 1 {
		return []vm.Value{d[2].Sub(d[0]), d[2].Add(d[1]), d[2].Sub(d[1]), d[3].Sub(d[1])}
	}
	squares := [2]float64{pairs[0] * pairs[0], pairs[1] * pairs[1]}
	var points, evens, odds []vm.Value
	for i, point := range pairs {
		evens = append(evens, plus(d[4], -squares[1-i], d[2]))
		odds = append(odds, plus(d[3], -squares[1-i], d[1]))
		points = append(points, plus(evens[i], point, odds[i]), plus(evens[i], -point, odds[i]))
	}
	zero := plus(evens[0], -squares[0], plus(d[2], -squares[1], d[0]))
	infinity := plus(plus(d[5], -squares[1], d[3]), -squares[0], odds[0])
	return append(append([]vm.Value{zero}, points...), infinity)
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
		even, scale := plus(g[0], point*point, g[2]), g[0].Const(1/distances)
		points = append(points, plus(even, point, g[1]).Mul(scale), plus(even, -point, g[1]).Mul(scale))
		fromZero *= -point * point
	}
	points[0] = g[0].Mul(g[0].Const(1 / fromZero))
	return append(points, g[2])
}

// pointsToOutputs weights each point's product by a power of the point.
func pointsToOutputs(m []vm.Value, pairs []float64) []vm.Value {
	outputs := make([]vm.Value, 2*len(pairs))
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
