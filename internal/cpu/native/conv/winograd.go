package conv

import (
	"runtime"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// winograd convolves tiles of the result with one matrix product for each point of the transform.
// A task takes a batch of tiles through all three stages for one panel of output channels, within
// the second-level cache. The next task finds the inputs transformed.
type winograd struct {
	*plan.Matmul
	down, along     tiling.Axis // the result's rows and pixels, by tile
	batches, panels tiling.Axis // all the tiles, and the output channels
	panel           int
	rowPoints       int
	points          int

	weights  func(f *run.Frame) []byte // [panel][point][in][channel]
	inputs   pointMatrices
	products pointMatrices
	sums     gen.Region // [row][pixel][channel], for a run of tiles
	sumsRow  int
	checks   gen.Region

	ofInputs  [][]stretch[*run.Code] // by row of tiles
	multiply  tiling.ByLength[*gen.Microkernel]
	ofResults tiling.ByLength[*run.Code]
	epilogues tiling.ByLength[rowEpilogue]
	plain     *direct
}

// pointMatrices is scratch memory with the axes [point][tile][channel].
type pointMatrices struct {
	gen.Region
	point, tile int // strides
}

const f32Bytes = 4

func newPointMatrices(g *gen.Generator, points, tiles, channels int) pointMatrices {
	m := pointMatrices{tile: tiling.RoundUp(channels, 16)}
	if channels > 128 {
		m.tile = g.Machine.Unaliased(channels)
	}
	m.point = g.Machine.Unaliased(tiles * m.tile)
	m.Region = g.Reserve(points * m.point * f32Bytes)
	return m
}

func PrepareWinograd(g *gen.Generator, m *plan.Matmul, known *gen.Constants) run.Step {
	s := m.Sliding
	c := &winograd{Matmul: m, panel: kernel.PanelColumns(g.VM, dtype.F32), rowPoints: kernel.WinogradPoints(s.Along.Tile)}
	c.points = kernel.WinogradPoints(s.Down.Tile) * c.rowPoints
	c.down = tiling.Axis{Total: s.Down.Outputs, Size: s.Down.Tile, Count: tiling.CeilDiv(s.Down.Outputs, s.Down.Tile)}
	c.along = tiling.Axis{Total: s.Along.Outputs, Size: s.Along.Tile, Count: tiling.CeilDiv(s.Along.Outputs, s.Along.Tile)}
	c.panels = tiling.BySize(s.Out, c.panel)
	c.chooseBatches()
	c.inputs, c.products = newPointMatrices(g, c.points, c.batches.Size, s.In), newPointMatrices(g, c.points, c.batches.Size, c.panels.Size)
	c.sumsRow = g.Machine.Unaliased(min(longestRun, c.along.Count) * c.along.Size * c.products.tile)
	c.sums, c.checks = g.Reserve(c.down.Size*c.sumsRow*f32Bytes), g.Reserve(longestRun*f32Bytes)
	transformWeights := c.placeWeights(g, known)
	c.generate(g)
	cycles := tiling.Estimate(c.batches.Total, c.points, tiling.CeilDiv(s.Out, g.VM.VectorBytes/f32Bytes), s.In+16)
	return gen.After(transformWeights, g.Step(c.batches.Count*c.panels.Count, cycles, c.run))
}

// longestRun is the most tiles whose sums wait for the epilogue, in the nearest cache.
const longestRun = 4

// chooseBatches weighs the cache against fetching all the weights again for each batch. It has no effect on rounding.
func (c *winograd) chooseBatches() {
	const cacheBytes, fewestTiles, mostTiles = 640 << 10, 4 * kernel.TileRows, 16 * kernel.TileRows
	tiles, threads := c.Epilogue.Dims[imageAxis]*c.down.Count*c.along.Count, runtime.GOMAXPROCS(0)
	fitting := cacheBytes / (c.points * (c.Sliding.In + c.panels.Size) * f32Bytes)
	if weights := c.panels.Count * c.panelBytes(); weights < cacheBytes/2 {
		fitting = fitting * (cacheBytes - weights) / cacheBytes // so that they stay too
	}
	count := tiling.CeilDiv(tiles, min(max(fitting, fewestTiles), mostTiles))
	if c.panels.Count%threads != 0 || count > 1 {
		count = max(min(tiling.RoundUp(count, threads), tiles/kernel.TileRows), count)
	}
	c.batches = tiling.BySize(tiles, tiling.CeilDiv(tiles, count))
}

func (c *winograd) panelBytes() int {
	return c.points * c.Sliding.In * tiling.RoundUp(c.panels.Size, 16) * f32Bytes
}

func (c *winograd) generate(g *gen.Generator) {
	s, x := c.Sliding, c.A.Strides
	k := kernel.Winograd{
		Stage: kernel.OfInputs, Type: c.A.DType, Height: c.down.Size, Width: c.along.Size, Channels: s.In,
		FromTile: c.along.Size * s.Along.Stride * x[pixelAxis], FromRow: x[rowAxis], FromColumn: x[pixelAxis], FromChannel: x[inAxis],
		ToTile: c.inputs.tile, ToRow: c.rowPoints * c.inputs.point, ToColumn: c.inputs.point,
	}
	byRows, columns := map[kernel.Range][]stretch[*run.Code]{}, make([]kernel.Range, 1)
	for row := range c.down.Count {
		k.Rows = inside(place{row: row * c.down.Size}.source(s).row, 1, c.points/c.rowPoints, s.Down.Inputs)
		if byRows[k.Rows] == nil {
			byRows[k.Rows] = stretchesOf(c.along.Count, func(tile int) []kernel.Range {
				columns[0] = inside(place{pixel: tile * c.along.Size}.source(s).pixel, 1, c.rowPoints, s.Along.Inputs)
				return columns
			}, func(columns []kernel.Range) *run.Code {
				k.Columns = columns[0]
				return g.Code(k)
			})
		}
		c.ofInputs = append(c.ofInputs, byRows[k.Rows])
	}

	_, lastTiles := c.batches.At(c.batches.Count - 1)
	width := c.products.tile
	c.multiply = tiling.ForLengths(c.panels, func(channels int) *gen.Microkernel {
		return g.Microkernel(kernel.GEMM{
			DType: dtype.F32, BType: dtype.F32, Columns: channels, ARow: c.inputs.tile, ADepth: 1, BDepth: width, BPadded: true, CRow: width,
		}, c.batches.Size, lastTiles)
	})
	c.ofResults = tiling.ForLengths(c.panels, func(channels int) *run.Code {
		return g.Code(kernel.Winograd{
			Stage: kernel.OfResults, Type: dtype.F32, Height: c.down.Size, Width: c.along.Size, Channels: channels,
			Rows: kernel.Range{End: c.points / c.rowPoints}, Columns: kernel.Range{End: c.rowPoints},
			FromTile: width, FromRow: c.rowPoints * c.products.point, FromColumn: c.products.point, FromChannel: 1,
			ToTile: c.along.Size * width, ToRow: c.sumsRow, ToColumn: width,
		})
	})
	c.epilogues = tiling.ForLengths(c.panels, func(channels int) rowEpilogue { return newRowEpilogue(g, c.Matmul, []int{channels}, width) })
	c.plain = newDirect(g, c.Matmul, c.along, width)
}

// runAt returns the first pixel of a tile, and how many of at most count tiles from it on are in one row.
func (c *winograd) runAt(tile, count int) (at place, tiles int) {
	row, along := tile/c.along.Count, tile%c.along.Count
	return place{row / c.down.Count, row % c.down.Count * c.down.Size, along * c.along.Size}, min(count, c.along.Count-along)
}

func (c *winograd) run(w gen.Workspace, task int) {
	batch, panel := task/c.panels.Count, task%c.panels.Count
	first, tiles := c.batches.At(batch)
	if w.Holds != batch {
		w.Holds = batch
		c.transformInputs(&w, first, tiles)
	}
	c.multiplyPoints(&w, panel, tiles)
	for done := 0; done < tiles; {
		at, count := c.runAt(first+done, min(tiles-done, longestRun))
		c.finish(&w, at, done, count, panel)
		done += count
	}
}

func (c *winograd) transformInputs(w *gen.Workspace, first, tiles int) {
	for done := 0; done < tiles; {
		at, count := c.runAt(first+done, tiles-done)
		stretches, along := c.ofInputs[at.row/c.down.Size], at.pixel/c.along.Size
		for i := range stretches {
			if start, alike := stretches[i].within(along, count); alike > 0 {
				at.pixel = start * c.along.Size
				w.Args[kernel.WinogradFrom] = gen.Locate(w.Frame.Buffers, &c.A, at.source(c.Sliding).offsetIn(&c.A))
				w.Args[kernel.WinogradTo] = w.AddressOf(c.inputs.Region) + uint64((done+start-along)*c.inputs.tile*f32Bytes)
				w.Args[kernel.WinogradTiles] = uint64(alike)
				stretches[i].kernels.Call(w.Args)
			}
		}
		done += count
	}
}

func (c *winograd) multiplyPoints(w *gen.Workspace, panel, tiles int) {
	_, channels := c.panels.At(panel)
	args := gen.MicrokernelArgs{
		A: w.AddressOf(c.inputs.Region), B: uint64(memory.Address(c.weights(w.Frame))) + uint64(panel*c.panelBytes()),
		C: w.AddressOf(c.products.Region), Rows: tiles, Depth: c.Sliding.In, AheadBytes: c.panelBytes() / c.points,
	}
	for range c.points {
		args.Ahead = args.B + uint64(args.AheadBytes)
		c.multiply.Of(channels).Call(w.Args, &args)
		args.A, args.B, args.C = args.A+uint64(c.inputs.point*f32Bytes), args.Ahead, args.C+uint64(c.products.point*f32Bytes)
	}
}

// finish turns the products of a run of tiles, from one of the batch on, into the result.
func (c *winograd) finish(w *gen.Workspace, at place, tile, tiles, panel int) {
	channel, channels := c.panels.At(panel)
	sums, rows := w.AddressOf(c.sums), min(c.down.Size, c.down.Total-at.row)
	w.Args[kernel.WinogradFrom] = w.AddressOf(c.products.Region) + uint64(tile*c.products.tile*f32Bytes)
	w.Args[kernel.WinogradTo], w.Args[kernel.WinogradChecks] = sums, w.AddressOf(c.checks)
	w.Args[kernel.WinogradTiles] = uint64(tiles)
	c.ofResults.Of(channels).Call(w.Args)

	// The transforms spread a NaN or an infinity over a whole tile, and can overflow, so plain sums replace such a tile.
	for i, check := range memory.As[float32](w.BytesOf(c.checks))[:tiles] {
		if check == 0 {
			continue
		}
		pixel, partSize := i*c.along.Size, c.plain.parts[0].outs
		parts := kernel.Range{First: channel / partSize, End: tiling.CeilDiv(channel+channels, partSize)}
		for row := range rows {
			to := sums + uint64((row*c.sumsRow+pixel*c.products.tile-channel)*f32Bytes)
			c.plain.sum(w, place{at.image, at.row + row, at.pixel + pixel}, 1, parts, to)
		}
	}
	epilogue, pixels := c.epilogues.Of(channels), min(tiles*c.along.Size, c.along.Total-at.pixel)
	for row := range rows {
		epilogue.run(w, sums+uint64(row*c.sumsRow*f32Bytes), place{at.image, at.row + row, at.pixel}, pixels, channel)
	}
}
