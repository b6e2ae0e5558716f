package native

import (
	"runtime"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// winograd convolves tiles of the result with one matrix product for each point of the transform.
// A task takes a batch of tiles through all three stages for one panel of output channels, within
// the second-level cache. The next task finds the inputs transformed.
type winograd struct {
	*plan.Matmul
	down, along     blocks // the result's rows and pixels, by tile
	batches, panels blocks // all the tiles, and the output channels
	panel           int
	rowPoints       int
	points          int

	weights  func(f *run.Frame) []byte // [panel][point][in][channel]
	inputs   pointMatrices
	products pointMatrices
	sums     region // [row][pixel][channel], for a run of tiles
	sumsRow  int
	checks   region

	ofInputs  [][]stretch[*run.Code] // by row of tiles
	multiply  byLength[*product]
	ofResults byLength[*run.Code]
	epilogues byLength[rowEpilogue]
	plain     *direct
}

// pointMatrices is scratch memory with the axes [point][tile][channel].
type pointMatrices struct {
	region
	point, tile int // strides
}

const f32Bytes = 4

func (g *generator) pointMatrices(points, tiles, channels int) pointMatrices {
	m := pointMatrices{tile: roundUp(channels, 16)}
	if channels > 128 {
		m.tile = unaliased(channels)
	}
	m.point = unaliased(tiles * m.tile)
	m.region = g.reserve(points * m.point * f32Bytes)
	return m
}

func (g *generator) winogradStep(m *plan.Matmul, known *Constants) run.Step {
	s := m.Sliding
	c := &winograd{Matmul: m, panel: kernel.PanelColumns(g.machine, dtype.F32), rowPoints: kernel.WinogradPoints(s.Along.Tile)}
	c.points = kernel.WinogradPoints(s.Down.Tile) * c.rowPoints
	c.down = blocks{s.Down.Outputs, s.Down.Tile, ceilDiv(s.Down.Outputs, s.Down.Tile)}
	c.along = blocks{s.Along.Outputs, s.Along.Tile, ceilDiv(s.Along.Outputs, s.Along.Tile)}
	c.panels = blocksOf(s.Out, c.panel)
	c.chooseBatches()
	c.inputs, c.products = g.pointMatrices(c.points, c.batches.size, s.In), g.pointMatrices(c.points, c.batches.size, c.panels.size)
	c.sumsRow = unaliased(min(longestRun, c.along.count) * c.along.size * c.products.tile)
	c.sums, c.checks = g.reserve(c.down.size*c.sumsRow*f32Bytes), g.reserve(longestRun*f32Bytes)
	transformWeights := c.placeWeights(g, known)
	c.generate(g)
	cycles := estimate(c.batches.total, c.points, ceilDiv(s.Out, g.machine.VectorBytes/f32Bytes), s.In+16)
	return after(transformWeights, g.step(c.batches.count*c.panels.count, cycles, c.run))
}

// longestRun is the most tiles whose sums wait for the epilogue, in the nearest cache.
const longestRun = 4

// chooseBatches weighs the cache against fetching all the weights again for each batch. It has no effect on rounding.
func (c *winograd) chooseBatches() {
	const cacheBytes, fewestTiles, mostTiles = 640 << 10, 4 * kernel.TileRows, 16 * kernel.TileRows
	tiles, threads := c.Epilogue.Dims[imageAxis]*c.down.count*c.along.count, runtime.GOMAXPROCS(0)
	fitting := cacheBytes / (c.points * (c.Sliding.In + c.panels.size) * f32Bytes)
	if weights := c.panels.count * c.panelBytes(); weights < cacheBytes/2 {
		fitting = fitting * (cacheBytes - weights) / cacheBytes // so that they stay too
	}
	count := ceilDiv(tiles, min(max(fitting, fewestTiles), mostTiles))
	if c.panels.count%threads != 0 || count > 1 {
		count = max(min(roundUp(count, threads), tiles/kernel.TileRows), count)
	}
	c.batches = blocksOf(tiles, ceilDiv(tiles, count))
}

func (c *winograd) panelBytes() int {
	return c.points * c.Sliding.In * roundUp(c.panels.size, 16) * f32Bytes
}

func (c *winograd) generate(g *generator) {
	s, x := c.Sliding, c.A.Strides
	k := kernel.Winograd{
		Stage: kernel.OfInputs, Type: c.A.DType, Height: c.down.size, Width: c.along.size, Channels: s.In,
		FromTile: c.along.size * s.Along.Stride * x[pixelAxis], FromRow: x[rowAxis], FromColumn: x[pixelAxis], FromChannel: x[inAxis],
		ToTile: c.inputs.tile, ToRow: c.rowPoints * c.inputs.point, ToColumn: c.inputs.point,
	}
	byRows, columns := map[kernel.Range][]stretch[*run.Code]{}, make([]kernel.Range, 1)
	for row := range c.down.count {
		k.Rows = inside(place{row: row * c.down.size}.source(s).row, 1, c.points/c.rowPoints, s.Down.Inputs)
		if byRows[k.Rows] == nil {
			byRows[k.Rows] = stretchesOf(c.along.count, func(tile int) []kernel.Range {
				columns[0] = inside(place{pixel: tile * c.along.size}.source(s).pixel, 1, c.rowPoints, s.Along.Inputs)
				return columns
			}, func(columns []kernel.Range) *run.Code {
				k.Columns = columns[0]
				return g.code(k)
			})
		}
		c.ofInputs = append(c.ofInputs, byRows[k.Rows])
	}

	_, lastTiles := c.batches.at(c.batches.count - 1)
	width := c.products.tile
	c.multiply = forLengths(c.panels, func(channels int) *product {
		return g.product(kernel.Product{
			DType: dtype.F32, BType: dtype.F32, Columns: channels, ARow: c.inputs.tile, ADepth: 1, BDepth: width, BPadded: true, CRow: width,
		}, c.batches.size, lastTiles)
	})
	c.ofResults = forLengths(c.panels, func(channels int) *run.Code {
		return g.code(kernel.Winograd{
			Stage: kernel.OfResults, Type: dtype.F32, Height: c.down.size, Width: c.along.size, Channels: channels,
			Rows: kernel.Range{End: c.points / c.rowPoints}, Columns: kernel.Range{End: c.rowPoints},
			FromTile: width, FromRow: c.rowPoints * c.products.point, FromColumn: c.products.point, FromChannel: 1,
			ToTile: c.along.size * width, ToRow: c.sumsRow, ToColumn: width,
		})
	})
	c.epilogues = forLengths(c.panels, func(channels int) rowEpilogue { return g.rowEpilogue(c.Matmul, []int{channels}, width) })
	c.plain = g.direct(c.Matmul, c.along, width)
}

// runAt returns the first pixel of a tile, and how many of at most count tiles from it on are in one row.
func (c *winograd) runAt(tile, count int) (at place, tiles int) {
	row, along := tile/c.along.count, tile%c.along.count
	return place{row / c.down.count, row % c.down.count * c.down.size, along * c.along.size}, min(count, c.along.count-along)
}

func (c *winograd) run(w workspace, task int) {
	batch, panel := task/c.panels.count, task%c.panels.count
	first, tiles := c.batches.at(batch)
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

func (c *winograd) transformInputs(w *workspace, first, tiles int) {
	for done := 0; done < tiles; {
		at, count := c.runAt(first+done, tiles-done)
		stretches, along := c.ofInputs[at.row/c.down.size], at.pixel/c.along.size
		for i := range stretches {
			if start, alike := stretches[i].within(along, count); alike > 0 {
				at.pixel = start * c.along.size
				w.frame[kernel.WinogradFrom] = locate(w.Frame.Buffers, &c.A, at.source(c.Sliding).offsetIn(&c.A))
				w.frame[kernel.WinogradTo] = w.addressOf(c.inputs.region) + uint64((done+start-along)*c.inputs.tile*f32Bytes)
				w.frame[kernel.WinogradTiles] = uint64(alike)
				stretches[i].kernels.Call(w.frame)
			}
		}
		done += count
	}
}

func (c *winograd) multiplyPoints(w *workspace, panel, tiles int) {
	_, channels := c.panels.at(panel)
	args := productArgs{
		a: w.addressOf(c.inputs.region), b: uint64(memory.Address(c.weights(w.Frame))) + uint64(panel*c.panelBytes()),
		c: w.addressOf(c.products.region), rows: tiles, depth: c.Sliding.In, aheadBytes: c.panelBytes() / c.points,
	}
	for range c.points {
		args.ahead = args.b + uint64(args.aheadBytes)
		c.multiply.of(channels).call(w.frame, &args)
		args.a, args.b, args.c = args.a+uint64(c.inputs.point*f32Bytes), args.ahead, args.c+uint64(c.products.point*f32Bytes)
	}
}

// finish turns the products of a run of tiles, from one of the batch on, into the result.
func (c *winograd) finish(w *workspace, at place, tile, tiles, panel int) {
	channel, channels := c.panels.at(panel)
	sums, rows := w.addressOf(c.sums), min(c.down.size, c.down.total-at.row)
	w.frame[kernel.WinogradFrom] = w.addressOf(c.products.region) + uint64(tile*c.products.tile*f32Bytes)
	w.frame[kernel.WinogradTo], w.frame[kernel.WinogradChecks] = sums, w.addressOf(c.checks)
	w.frame[kernel.WinogradTiles] = uint64(tiles)
	c.ofResults.of(channels).Call(w.frame)

	// The transforms spread a NaN or an infinity over a whole tile, and can overflow, so plain sums replace such a tile.
	for i, check := range memory.As[float32](w.bytesOf(c.checks))[:tiles] {
		if check == 0 {
			continue
		}
		pixel, partSize := i*c.along.size, c.plain.parts[0].outs
		parts := kernel.Range{First: channel / partSize, End: ceilDiv(channel+channels, partSize)}
		for row := range rows {
			to := sums + uint64((row*c.sumsRow+pixel*c.products.tile-channel)*f32Bytes)
			c.plain.sum(w, place{at.image, at.row + row, at.pixel + pixel}, 1, parts, to)
		}
	}
	epilogue, pixels := c.epilogues.of(channels), min(tiles*c.along.size, c.along.total-at.pixel)
	for row := range rows {
		epilogue.run(w, sums+uint64(row*c.sumsRow*f32Bytes), place{at.image, at.row + row, at.pixel}, pixels, channel)
	}
}
