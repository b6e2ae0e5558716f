package selection

import (
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
)

const (
	// stagedPixels keeps a block of one panel of channels well within the second-level cache.
	stagedPixels = 1536
	// widestBlock keeps the rows that one row of the result meets in the first-level cache.
	widestBlock = 256
	// lowestBlock is the rows of the result that a block should have room for.
	lowestBlock = 4
	// sharedBorders is how many times longer than its border a block must stay, to be divided only so that
	// each thread has the same pixels as in the steps before and after.
	sharedBorders = 6
)

// chooseDepthwise makes no choice that affects the result.
func chooseDepthwise(p *plan.Conv, m *machine.Description, constantB bool) *plan.DepthwiseConv {
	c, panel := *p, max(2*m.Lanes(p.DType), p.Out)
	d := &plan.DepthwiseConv{Conv: &c, Tile: tiling.Evenly(p.Along.Outputs, m.Direct[0].Rows, 1).Size}
	perVector := p.Depth/2 + p.Epilogue.Cost()
	if p.Source != nil {
		source := *p.Source
		panel = m.PanelColumns(p.DType)
		source.B.Packing = plan.Packing{When: wholePackTime(constantB), Panel: panel}
		c.Source = &source
		perVector += p.Down.Stride * p.Along.Stride * (source.Depth/2 + source.Epilogue.Cost())
	}
	d.Panels = tiling.BySize(p.Groups*p.Out, panel)
	vectors := tiling.CeilDiv(p.Groups*p.Out, m.Lanes(p.DType))
	d.Cycles = tiling.Estimate(p.Images(), p.Down.Outputs, p.Along.Outputs, vectors, perVector)

	width := min(stagedPixels/p.Down.Reach(min(lowestBlock, p.Down.Outputs)), widestBlock)
	d.Pixels = tiling.Evenly(p.Along.Outputs, outputsWithin(&p.Along, width), d.Tile)
	d.Rows = tiling.Evenly(p.Down.Outputs, outputsWithin(&p.Down, stagedPixels/p.Along.Reach(d.Pixels.Size)), 1)
	if p.Down.Outputs > 1 {
		d.Rows = amongThreads(d, d.Rows, &p.Down, 1, m)
	} else {
		d.Pixels = amongThreads(d, d.Pixels, &p.Along, d.Tile, m)
	}
	return d
}

// outputsWithin returns how many outputs meet no more than so many inputs, but never fewer than their border.
func outputsWithin(a *plan.SpatialAxis, inputs int) int {
	return max(inputs-a.Reach(1), a.Reach(1)-1)/a.Stride + 1
}

// amongThreads divides an axis further, if the blocks do not give each thread as much.
func amongThreads(
	d *plan.DepthwiseConv, ranges tiling.Axis, a *plan.SpatialAxis, unit int, m *machine.Description,
) tiling.Axis {
	blocks := d.Images() * d.Rows.Count * d.Pixels.Count
	if blocks%m.Threads == 0 || d.Cycles < machine.LeastSharedCycles {
		return ranges
	}
	count := tiling.RoundUp(ranges.Count, m.Threads)
	if border := a.Reach(1) - a.Stride; ranges.Total/count*a.Stride < sharedBorders*border {
		const tasksPerThread = 4
		count = ranges.Count * tiling.CeilDiv(tasksPerThread*m.Threads, blocks*d.Panels.Count)
	}
	return tiling.BySize(ranges.Total, tiling.RoundUp(tiling.CeilDiv(ranges.Total, count), unit))
}
