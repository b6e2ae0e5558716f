package selection

import (
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
)

// A batch of Winograd's tiles is the rows of its products, and is counted here in register tiles.
const (
	smallestWinogradBatch = 4  // fewer would not pay for fetching the weights
	largestWinogradBatch  = 16 // more would gain nothing on that, and leave few tasks
)

func chooseWinograd(p *plan.Conv, m *machine.Description, constantB bool) *plan.Winograd {
	w := &plan.Winograd{Conv: *p, Rows: outputTiles(p.Down), Pixels: outputTiles(p.Along), Fallback: channelParts(p, m)}
	w.B.Packing = plan.Packing{When: wholePackTime(constantB), Panel: m.PanelColumns(p.DType)}
	w.Panels = tiling.BySize(p.Out, w.B.Packing.Panel)
	w.Batches = winogradBatches(w, m)
	w.Cycles = winogradCycles(w, m)
	return w
}

// outputTiles keeps the tile's size even if the axis is shorter, since the transform is of that size.
func outputTiles(axis plan.SpatialAxis) tiling.Axis {
	return tiling.Axis{Total: axis.Outputs, Size: axis.Tile, Count: tiling.CeilDiv(axis.Outputs, axis.Tile)}
}

// winogradBatches weighs the cache against fetching all the weights again for each batch. It has no effect on rounding.
func winogradBatches(w *plan.Winograd, m *machine.Description) tiling.Axis {
	cacheBytes := m.L2Cache * 5 / 8 // the rest is for the image and the result, which pass through
	if m.Registers <= 16 {
		cacheBytes /= 2 // most processors that end at AVX2 have no more
	}
	fitting := cacheBytes / (w.Points() * (w.Words() + w.Panels.Size) * w.DType.Size())
	if weights := w.Panels.Count * w.PanelBytes(m.CacheLine); weights < cacheBytes/2 {
		fitting = fitting * (cacheBytes - weights) / cacheBytes // so that they stay too
	}
	tiles, tileRows := w.Images()*w.Rows.Count*w.Pixels.Count, m.GEMM.Rows
	return w.BatchesOf(tiles, min(max(fitting, smallestWinogradBatch*tileRows), largestWinogradBatch*tileRows), m)
}

// winogradCycles counts, for each vector of each point, a cycle a word of input channels and the transforms.
func winogradCycles(w *plan.Winograd, m *machine.Description) int {
	const transformCycles = 16
	vectors := tiling.CeilDiv(w.Out, m.Lanes(w.DType))
	return tiling.Estimate(w.Batches.Total, w.Points(), vectors, w.Words()+transformCycles)
}
