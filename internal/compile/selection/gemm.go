package selection

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
)

const (
	// mostDepth bounds how many products a sum adds one after another, and so its error.
	mostDepth = 1024
	// longestF32Chain lowers the error of a long F32 product further.
	longestF32Chain = 256
	// transposedDepth is how much depth of A is transposed at once, so that its lines stay in the cache
	// until they are used up.
	transposedDepth = 64
	// shortestSegment is the least depth of an implicit GEMM that is worth a call of the microkernel.
	shortestSegment = 48
	// mostTaskRows bounds the rows of a task. Past it, packing B once for all the tasks may pay.
	mostTaskRows = 256
	// mostSharedBytes bounds the memory that such a B takes.
	mostSharedBytes = 64 << 20
	// busySums is how many independent sums keep the multipliers busy, when a tile has few rows.
	busySums = 8

	// Writing the result is most of the traffic of a product that is both this shallow and this wide.
	shallowDepth = 24
	wideColumns  = 96
)

// gemmChooser fills in a GEMM. Each choice may depend on those before it.
type gemmChooser struct {
	*plan.GEMM
	machine                *machine.Description
	batches, rows, columns int
	rowRun                 int // the rows along their last axis, which always lie one stride apart
	rowUnit                int // two tiles, which keeps all but a task's last full and suits transposing loads
	segmented              bool
}

func chooseGEMM(p *plan.Matmul, m *machine.Description, constantB bool) *plan.GEMM {
	rowDims := p.RowDims()
	batches, rows := batchesAndRows(p)
	c := gemmChooser{
		GEMM:      &plan.GEMM{MatmulTasks: plan.MatmulTasks{Matmul: inWords(p, m), TileRows: m.GEMM.Rows}},
		machine:   m,
		batches:   batches,
		rows:      rows,
		columns:   p.ColumnCount(),
		rowRun:    rowDims[len(rowDims)-1],
		rowUnit:   2 * m.GEMM.Rows,
		segmented: p.SegmentDepth() < p.Depth,
	}
	c.Panel = m.PanelColumns(p.DType)
	sums := min(busySums, m.Registers/2) // the other registers hold the operands
	c.Strip = c.Panel * max(sums/(c.rows*m.GEMM.Vectors), 1)
	if p.Grouped() { // a group may have a single row; the back end narrows the strip for more
		c.Strip = c.Panel * max(sums/m.GEMM.Vectors, 1)
		c.rowRun = rows
	}
	c.StagesC = stagesC(p)
	if c.needsPackedA() {
		c.A.Packing.When = plan.PackedPerTask
	}
	c.choosePackingOfB(constantB)
	c.Across = c.goesAcross()
	c.Cycles = tiling.Estimate(c.batches, c.cycles(c.rows, c.columns))
	c.chooseDepths()
	if p.B.RowLength != 0 {
		c.tasksThatTranspose()
	} else {
		c.chooseTasks()
	}
	if p.Grouped() {
		c.widenForGroups()
	}
	return c.GEMM
}

// cycles is for one part of one matrix. A register tile takes a cycle or two for each row and step of the depth.
func (c *gemmChooser) cycles(rows, columns int) int {
	const fewestRows = 4 // fewer take as long, waiting for memory
	const perTile = 16   // to start a tile and store it; half as much if the next lies beside it
	overhead := perTile
	if c.Across {
		overhead = perTile / 2
	}
	return tiling.Estimate(max(rows, fewestRows), tiling.CeilDiv(columns, c.Panel), c.Depth+overhead)
}

// stagesC reports whether the result has another type or layout than the sums, or holds an operand of the epilogue.
func stagesC(p *plan.Matmul) bool {
	l := p.Epilogue
	out := &l.Accesses[l.Stores[0].Access]
	contiguous := out.Strides[p.ColumnAxis()] == 1 || p.ColumnCount() == 1
	return out.DType != p.DType || !contiguous || !p.EvenRows(out) || l.ReadsResult() || p.Grouped()
}

func (c *gemmChooser) packsA() bool { return c.A.Packing.When != plan.InPlace }

// needsPackedA reports whether A must be converted, or is worth joining from short pieces or transposing.
func (c *gemmChooser) needsPackedA() bool {
	segment := c.SegmentDepth()
	switch {
	case c.A.DType != c.DType || c.A.Packing.Word != 0 || c.Grouped():
		return true
	case c.segmented && (segment < shortestSegment || segment%tiling.CeilDiv(segment, mostDepth) != 0):
		return true
	case !c.EvenRows(&c.A.Access) && c.rowRun < c.rowUnit, c.B.RowLength != 0 && c.rowsOfAAlias():
		return true
	}
	// A transposed copy pays once several panels read it.
	return c.TransposesA() && c.rows > c.TileRows && c.columns > 2*c.Panel
}

func (c *gemmChooser) choosePackingOfB(isConstant bool) {
	packing := &c.B.Packing
	contiguous := c.B.Strides[c.ColumnAxis()] == 1 || c.columns == 1
	isOnePanel := c.columns <= c.Panel && c.B.LastStride() == c.columns
	// Tasks that share a range of columns cannot keep its panels if they pack A too, or take the depth in turns.
	repacks := c.rows > mostTaskRows && (c.packsA() || c.Depth > mostDepth)
	switch {
	case c.B.Blocks != 0:
		*packing = quantizedPacking(c.machine, isConstant)
		return
	case isConstant:
		packing.When = plan.PackedOnce
	case contiguous && packing.Word == 0 && (c.rows <= c.rowUnit || isOnePanel):
		return // too few tiles read it for a copy to pay, or it is as good as packed
	case repacks && !c.Grouped() && c.PackedBytes(c.Panel) <= mostSharedBytes:
		packing.When = plan.PackedPerCall
	default:
		packing.When = plan.PackedPerTask
	}
	packing.Panel = c.Panel
}

// goesAcross chooses the order of a task's register tiles. They go down one strip after another, so that the strip
// stays in the cache while the next is fetched.
// Where A or the result is most of the traffic, they go along the rows of both.
func (c *gemmChooser) goesAcross() bool {
	if c.Grouped() || !c.packsA() && !c.EvenRows(&c.A.Access) {
		return false
	}
	isThin := c.Depth > longestF32Chain && c.columns <= c.Panel && c.rows > c.rowUnit && !c.TransposesA()
	return isThin || c.Depth <= shallowDepth && c.columns >= wideColumns
}

// chooseDepths makes the only choices that change how the result rounds, so they do not depend on the threads.
func (c *gemmChooser) chooseDepths() {
	segment := c.SegmentDepth()
	switch {
	case c.B.RowLength != 0: // whole panels are transposed
		c.Depths = tiling.Evenly(c.Depth, longestF32Chain, c.B.Packing.Panel)
	case c.B.Blocks != 0: // whole blocks are expanded
		c.Depths = tiling.Evenly(c.Depth, mostDepth/2, c.B.Blocks.Layout().Length)
	case c.segmented && !c.packsA(): // the microkernel cannot cross the end of a segment
		c.Depths = tiling.BySize(c.Depth, segment/tiling.CeilDiv(segment, mostDepth))
	case c.segmented && segment%transposedDepth != 0 && segment <= mostDepth/2:
		// Whole segments need only one kernel to copy them.
		c.Depths = tiling.Evenly(c.Depth, mostDepth-segment, segment)
	case c.PacksBPerTask() && c.packsA(): // both copies must fit in the cache
		c.Depths = tiling.Evenly(c.Depth, mostDepth/4, transposedDepth)
	default:
		c.Depths = tiling.Evenly(c.Depth, mostDepth, transposedDepth)
	}

	// A few rows are bound by memory, which they read best in one go.
	c.LongestChain = c.Depths.Size
	if c.rows > c.rowUnit && c.DType == dtype.F32 && c.A.Packing.Word == 0 {
		c.LongestChain = longestF32Chain
	}
	c.StagedDepth = c.Depths.Size
	if c.TransposesA() {
		c.StagedDepth = transposedDepth
	}
	if c.TransposesA() && c.A.Packing.Word == 0 { // lines that lie far apart may share a set of the cache
		fitting := c.machine.L1Cache / (max(c.A.LastStride(), -c.A.LastStride()) * c.A.DType.Size())
		for c.StagedDepth > max(fitting, c.machine.Lanes(c.DType)) {
			c.StagedDepth /= 2
		}
	}
}
