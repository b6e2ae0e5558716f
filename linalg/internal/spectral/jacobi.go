package spectral

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/spectral/kernel"
)

// MostSweeps is far more than Jacobi's method takes, since it converges quadratically.
const MostSweeps = 40

// Headroom is the size to which Jacobi's method scales a matrix.
// In F32, the fourth powers of its largest and its least useful elements are then both normal.
const Headroom = 0x1p20

func fitsLanes[T blas.Float](c *blas.Context, a blas.Matrix[T]) bool {
	return c.Machine != nil && a.Rows <= kernel.MostSweepRows && a.Columns <= kernel.MostSweepColumns
}

// laneGroup is as many matrices as a vector has lanes, interleaved.
type laneGroup[T blas.Float] struct {
	kernel.Sweeper[T]
	problems [blas.MostLanes]Problem[T]
	scales   [blas.MostLanes]float64 // NaN for a matrix that is not finite
}

func rotateBatch[T blas.Float](c *blas.Context, count int, entry func(int) Problem[T], symmetric bool) {
	const cyclesPerCube, taskCycles = 32, 300_000
	first, lanes := entry(0), blas.Lanes[T](c)
	shape := kernel.Sweep{
		Rows: first.A.Rows, Columns: first.A.Columns, Symmetric: symmetric, Vectors: first.wantsVectors(),
	}
	cycles := cyclesPerCube * (shape.Rows + 1) * (shape.Rows + 1) * shape.Columns
	perTask := lanes * tiling.CeilDiv(taskCycles, cycles)
	eachRange(c, count, perTask, cycles*min(count/lanes, taskCycles), func(c *blas.Context, from, to int) {
		g := laneGroup[T]{Sweeper: kernel.NewSweeper[T](c, shape)}
		for ; from < to; from += lanes {
			used := min(lanes, to-from)
			clear(g.Elements)
			for lane := range used {
				g.problems[lane] = entry(from + lane)
				g.load(lane)
			}
			for range MostSweeps {
				if !g.Run(c) {
					break
				}
			}
			for lane := range used {
				g.store(lane)
			}
		}
	})
}

// row returns a lane's elements from the start of a row on, which lie Lanes apart.
func (g *laneGroup[T]) row(lane, row int) []T { return g.Elements[row*g.Stride()*g.Lanes+lane:] }

// firstColumn returns where the part of a row that is read begins.
func (g *laneGroup[T]) firstColumn(row int) int {
	if g.Symmetric {
		return row
	}
	return 0
}

func (g *laneGroup[T]) load(lane int) {
	a, lanes := g.problems[lane].A, g.Lanes
	elements, rowStep, step := a.Data, a.RowStride, a.ColumnStride
	var bits uint64 // magnitudes order as their bits do, with NaN last
	for i := range a.Rows {
		for j := g.firstColumn(i); j < a.Columns; j++ {
			bits = max(bits, math.Float64bits(float64(elements[i*rowStep+j*step]))<<1)
		}
	}
	largest := math.Float64frombits(bits >> 1)
	if !(largest <= math.MaxFloat64) {
		g.scales[lane] = math.NaN()
		return
	}
	scale := unitScale(largest)
	negligible := largest * scale * Headroom * roundoff[T]() / 4
	if g.Symmetric {
		negligible *= roundoff[T]()
	}
	g.scales[lane], g.Negligible[lane] = scale, T(negligible*negligible)
	for i := range a.Rows {
		row := g.row(lane, i)
		for j := g.firstColumn(i); j < a.Columns; j++ {
			row[j*lanes] = T(float64(elements[i*rowStep+j*step]) * scale * Headroom)
		}
		if g.Vectors {
			row[(a.Columns+i)*lanes] = 1
		}
	}
}

func (g *laneGroup[T]) store(lane int) {
	p, lanes := &g.problems[lane], g.Lanes
	if math.IsNaN(g.scales[lane]) {
		p.fillWithNaN()
		return
	}
	var values [kernel.MostSweepRows]float64
	var order [kernel.MostSweepRows]int
	for i := range g.Rows {
		values[i] = g.valueOf(lane, i)
		place := i
		for ; place > 0 && g.precedes(values[i], values[order[place-1]]); place-- {
			order[place] = order[place-1]
		}
		order[place] = i
	}
	for i, from := range order[:g.Rows] {
		p.Values[i] = T(values[from] / Headroom / g.scales[lane])
		if !g.Vectors {
			continue
		}
		var vector [kernel.MostSweepRows]T
		var largest uint64
		row := g.row(lane, from)
		for j := range g.Rows {
			vector[j] = row[(g.Columns+j)*lanes]
			largest = max(largest, math.Float64bits(float64(vector[j]))<<1)
		}
		sign := signOf(vector[:g.Rows], T(math.Float64frombits(largest>>1)))
		to, step := p.Left.Data[i*p.Left.RowStride:], p.Left.ColumnStride
		for j, element := range vector[:g.Rows] {
			to[j*step] = sign * element
		}
		switch {
		case g.Symmetric:
		case values[from]*values[from] > 2*float64(g.Negligible[lane]):
			factor := float64(sign) / values[from]
			to, step = p.Right.Data[i*p.Right.RowStride:], p.Right.ColumnStride
			for j := range g.Columns {
				to[j*step] = T(factor * float64(row[j*lanes]))
			}
		default:
			complete(p.Right, i)
		}
	}
}

func (g *laneGroup[T]) precedes(value, other float64) bool {
	if g.Symmetric {
		return value < other
	}
	return value > other
}

func (g *laneGroup[T]) valueOf(lane, i int) float64 {
	row := g.row(lane, i)
	if g.Symmetric {
		return float64(row[i*g.Lanes])
	}
	squares := 0.0
	for j := range g.Columns {
		element := float64(row[j*g.Lanes])
		squares += element * element
	}
	return math.Sqrt(squares)
}

// complete sets a row to a unit vector that is orthogonal to those before it, for a singular value that is negligible.
func complete[T blas.Float](m blas.Matrix[T], row int) {
	var storage [2][kernel.MostSweepColumns]float64
	covered, vector := storage[0][:m.Columns], storage[1][:m.Columns]
	for i := range row {
		for j := range covered {
			covered[j] += float64(m.At(i, j)) * float64(m.At(i, j))
		}
	}
	vector[slices.Index(covered, slices.Min(covered))] = 1
	for range 2 { // the second pass removes what rounding left
		for i := range row {
			along := 0.0
			for j, element := range vector {
				along += element * float64(m.At(i, j))
			}
			for j := range vector {
				vector[j] -= along * float64(m.At(i, j))
			}
		}
	}
	squares := 0.0
	for _, element := range vector {
		squares += element * element
	}
	for j, element := range vector {
		m.Set(row, j, T(element/math.Sqrt(squares)))
	}
}
