package conv

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// winograd convolves tiles of the result with one matrix product for each point of the transform.
// A task takes a batch of tiles through all three stages for one panel of output channels, within
// the second-level cache. The next task finds the inputs transformed.
type winograd struct {
	*plan.Winograd
	down, along   plan.WinogradAxis
	points, words int
	pieces        []piece
	panelBytes    int

	weights  func(f *run.Frame) []byte // [panel][point][in][channel]
	inputs   pointMatrices
	products pointMatrices
	sums     gen.Region // [row][pixel][channel], for a run of tiles
	sumsRow  int
	checks   gen.Region

	multiply  tiling.ByLength[*gen.Microkernel]
	ofResults tiling.ByLength[*run.Code]
	epilogues tiling.ByLength[rowEpilogue]
	fallback  *direct
}

// piece is a part of the kernel's taps, which takes its own transform of the inputs.
type piece struct {
	row, tap   int // its first
	rows, taps int
	ofInputs   [][]stretch[*run.Code] // by row of tiles
}

// pointMatrices is scratch memory with the axes [point][tile][channel].
type pointMatrices struct {
	gen.Region
	point, tile int // strides
}

const wordBytes = 4

// Rows no longer than this spread over enough of a cache's sets without padding.
const mostAliasedChannels = 128

func newPointMatrices(g *gen.Generator, points, tiles, channels int) pointMatrices {
	m := pointMatrices{tile: tiling.RoundUp(channels, 16)}
	if channels > mostAliasedChannels {
		m.tile = g.Machine.Unaliased(channels)
	}
	m.point = g.Machine.Unaliased(tiles * m.tile)
	m.Region = g.Reserve(points * m.point * wordBytes)
	return m
}

// PrepareWinograd returns the step for a convolution by Winograd's method.
func PrepareWinograd(g *gen.Generator, p *plan.Winograd, known *gen.Constants) run.Step {
	c := &winograd{
		Winograd: p, down: p.Down.Winograd(), along: p.Along.Winograd(), points: p.Points(), words: p.Words(),
		panelBytes: p.PanelBytes(g.Machine.CacheLine),
	}
	for row := 0; row < c.Down.Taps; row += c.down.Taps() {
		for tap := 0; tap < c.Along.Taps; tap += c.along.Taps() {
			rows, taps := min(c.down.Taps(), c.Down.Taps-row), min(c.along.Taps(), c.Along.Taps-tap)
			c.pieces = append(c.pieces, piece{row: row, tap: tap, rows: rows, taps: taps})
		}
	}
	written := c.words
	if len(c.pieces) > 1 { // the last one's transform writes whole vectors
		written += tiling.RoundUp(c.In, g.Machine.Lanes(dtype.F32)) - c.In
	}
	c.inputs = newPointMatrices(g, c.points, c.Batches.Size, written)
	c.products = newPointMatrices(g, c.points, c.Batches.Size, c.Panels.Size)
	c.sumsRow = g.Machine.Unaliased(min(longestRun, c.Pixels.Count) * c.Pixels.Size * c.products.tile)
	c.sums = g.Reserve(c.Rows.Size * c.sumsRow * wordBytes)
	c.checks = g.Reserve(longestRun * wordBytes)
	transformWeights := c.placeWeights(g, known)
	c.generate(g)
	return gen.After(transformWeights, forNeeded(&p.Conv, func(written, summed place) run.Step {
		t := c.tilesFor(written, summed, g.Machine)
		cycles := cyclesFor(&p.Conv, summed, p.Cycles)
		step := g.Step(t.batches.Count*c.Panels.Count, cycles, func(w gen.Workspace, task int) { c.run(w, t, task) })
		if t.end.image == written.image && t.end.row == written.row {
			return step
		}
		return gen.After(step, c.marginStep(g, t))
	}))
}

// tileGrid is the tiles that one run computes.
type tileGrid struct {
	rows, columns int // of tiles, in an image
	batches       tiling.Axis
	end, written  place // of the pixels that they cover, and of all that the run writes
}

func (c *winograd) tilesFor(written, summed place, m *machine.Description) *tileGrid {
	t := &tileGrid{rows: tiling.CeilDiv(summed.row, c.Rows.Size), columns: tiling.CeilDiv(summed.pixel, c.Pixels.Size)}
	t.end = place{summed.image, min(t.rows*c.Rows.Size, written.row), min(t.columns*c.Pixels.Size, written.pixel)}
	t.batches, t.written = c.Batches, written
	if tiles := summed.image * t.rows * t.columns; tiles < c.Batches.Total {
		t.batches = c.BatchesOf(tiles, c.Batches.Size, m)
	}
	return t
}

// marginStep writes the rows that a run needs beyond its tiles.
func (c *winograd) marginStep(g *gen.Generator, t *tileGrid) run.Step {
	rows := t.written.image * t.written.row
	pixels := (rows - t.end.image*t.end.row) * t.written.pixel
	cycles := tiling.Estimate(pixels, tiling.CeilDiv(c.Out, g.Machine.Lanes(dtype.F32)), c.Epilogue.Cost())
	return g.Step(rows, cycles, func(w gen.Workspace, row int) {
		if at := (place{image: row / t.written.row, row: row % t.written.row}); !at.isBefore(t.end) {
			for panel := range c.Panels.Count {
				c.writeMargin(&w, at, t.written.pixel, panel)
			}
		}
	})
}

// writeMargin runs the epilogue from a place up to a pixel of its row, where it masks whatever the sums are.
func (c *winograd) writeMargin(w *gen.Workspace, at place, end, panel int) {
	channel, channels := c.Panels.At(panel)
	epilogue, most := c.epilogues.Of(channels), min(longestRun, c.Pixels.Count)*c.Pixels.Size
	for ; at.pixel < end; at.pixel += most {
		epilogue.run(w, w.AddressOf(c.sums), at, min(most, end-at.pixel), channel)
	}
}

// longestRun is the most tiles whose sums wait for the epilogue, in the nearest cache.
const longestRun = 8

// source returns the pixel that a piece's first tap meets.
func (p *piece) source(c *winograd, at place) place {
	at = at.source(&c.Conv)
	return place{at.image, at.row + p.row, at.pixel + p.tap}
}

func (p *piece) generate(g *gen.Generator, c *winograd) {
	s, x := &c.Conv, c.A.Strides
	k := kernel.Winograd{
		Stage: kernel.OfInputs, Type: c.A.DType, Down: c.down, Along: c.along, Channels: s.In,
		FromTile: c.Pixels.Size * s.Along.Stride * x[pixelAxis],
		FromRow:  x[rowAxis], FromColumn: x[pixelAxis], FromChannel: x[inAxis],
		ToTile: c.inputs.tile, ToRow: c.along.Points * c.inputs.point, ToColumn: c.inputs.point,
	}
	byRows, columns := map[kernel.Range][]stretch[*run.Code]{}, make([]kernel.Range, 1)
	for row := range c.Rows.Count {
		k.Rows = inside(p.source(c, place{row: row * c.Rows.Size}).row, 1, c.Rows.Size+p.rows-1, s.Down.Inputs)
		if byRows[k.Rows] == nil {
			byRows[k.Rows] = stretchesOf(c.Pixels.Count, func(tile int) []kernel.Range {
				first := p.source(c, place{pixel: tile * c.Pixels.Size}).pixel
				columns[0] = inside(first, 1, c.Pixels.Size+p.taps-1, s.Along.Inputs)
				return columns
			}, func(columns []kernel.Range) *run.Code {
				k.Columns = columns[0]
				return g.Code(k)
			})
		}
		p.ofInputs = append(p.ofInputs, byRows[k.Rows])
	}
}

func (c *winograd) generate(g *gen.Generator) {
	for i := range c.pieces {
		c.pieces[i].generate(g, c)
	}
	_, lastTiles := c.Batches.At(c.Batches.Count - 1)
	tileCounts := []int{c.Batches.Size, lastTiles}
	if isCut(&c.Conv) {
		tileCounts = ir.Span(1, kernel.TileRows+1) // which gives every height
	}
	width := c.products.tile
	c.multiply = tiling.ForLengths(c.Panels, func(channels int) *gen.Microkernel {
		product := kernel.GEMM{
			DType: c.DType, BType: c.DType, Columns: channels, ARow: c.inputs.tile, ADepth: 1,
			BDepth: width, BPadded: true, CRow: width,
		}
		if c.isInteger() {
			product.Words = c.PointType()
		}
		return g.Microkernel(product, tileCounts...)
	})
	c.ofResults = tiling.ForLengths(c.Panels, func(channels int) *run.Code {
		return g.Code(kernel.Winograd{
			Stage: kernel.OfResults, Type: c.DType, Down: c.down, Along: c.along, Channels: channels,
			Rows: kernel.Range{End: c.down.Points}, Columns: kernel.Range{End: c.along.Points},
			FromTile: width, FromRow: c.along.Points * c.products.point, FromColumn: c.products.point, FromChannel: 1,
			ToTile: c.Pixels.Size * width, ToRow: c.sumsRow, ToColumn: width,
		})
	})
	c.epilogues = tiling.ForLengths(c.Panels, func(channels int) rowEpilogue {
		return newRowEpilogue(g, &c.Conv, []int{channels}, width)
	})
	if !c.isInteger() {
		c.fallback = newDirect(g, &c.Conv, c.Pixels, c.Fallback, width)
	}
}

// runAt returns the first pixel of a tile, and how many of at most count tiles from it on are in one row.
func (c *winograd) runAt(t *tileGrid, tile, count int) (at place, tiles int) {
	row, along := tile/t.columns, tile%t.columns
	at = place{row / t.rows, row % t.rows * c.Rows.Size, along * c.Pixels.Size}
	return at, min(count, t.columns-along)
}

func (c *winograd) run(w gen.Workspace, t *tileGrid, task int) {
	batch, panel := task/c.Panels.Count, task%c.Panels.Count
	first, tiles := t.batches.At(batch)
	if w.Holds != batch {
		w.Holds = batch
		for i := range c.pieces {
			c.transformInputs(&w, t, i, first, tiles)
		}
	}
	c.multiplyPoints(&w, panel, tiles)
	for done := 0; done < tiles; {
		at, count := c.runAt(t, first+done, min(tiles-done, longestRun))
		c.finish(&w, t, at, done, count, panel)
		done += count
	}
}

func (c *winograd) transformInputs(w *gen.Workspace, t *tileGrid, piece, first, tiles int) {
	p, to := &c.pieces[piece], w.AddressOf(c.inputs.Region)+uint64(piece*c.In*wordBytes)
	for done := 0; done < tiles; {
		at, count := c.runAt(t, first+done, tiles-done)
		stretches, along := p.ofInputs[at.row/c.Rows.Size], at.pixel/c.Pixels.Size
		for i := range stretches {
			if start, alike := stretches[i].within(along, count); alike > 0 {
				at.pixel = start * c.Pixels.Size
				corner := p.source(c, at).offsetIn(&c.A.Access)
				w.Args[kernel.WinogradFrom] = gen.Locate(w.Frame.Buffers, &c.A.Access, corner)
				tile := done + start - along
				w.Args[kernel.WinogradTo] = to + uint64(tile*c.inputs.tile*wordBytes)
				w.Args[kernel.WinogradTiles] = uint64(alike)
				stretches[i].kernels.Call(w.Args)
			}
		}
		done += count
	}
}

func (c *winograd) multiplyPoints(w *gen.Workspace, panel, tiles int) {
	_, channels := c.Panels.At(panel)
	args := gen.MicrokernelArgs{
		A: w.AddressOf(c.inputs.Region), B: uint64(memory.Address(c.weights(w.Frame))) + uint64(panel*c.panelBytes),
		C: w.AddressOf(c.products.Region), Rows: tiles, Depth: c.words, AheadBytes: c.panelBytes / c.points,
	}
	for range c.points {
		args.Ahead = args.B + uint64(args.AheadBytes)
		c.multiply.Of(channels).Call(w.Args, &args)
		args.A += uint64(c.inputs.point * wordBytes)
		args.B = args.Ahead
		args.C += uint64(c.products.point * wordBytes)
	}
}

// finish turns the products of a run of tiles, from one of the batch on, into the result.
func (c *winograd) finish(w *gen.Workspace, t *tileGrid, at place, tile, tiles, panel int) {
	channel, channels := c.Panels.At(panel)
	sums, rows := w.AddressOf(c.sums), min(c.Rows.Size, t.end.row-at.row)
	w.Args[kernel.WinogradFrom] = w.AddressOf(c.products.Region) + uint64(tile*c.products.tile*wordBytes)
	w.Args[kernel.WinogradTo] = sums
	w.Args[kernel.WinogradChecks] = w.AddressOf(c.checks)
	w.Args[kernel.WinogradTiles] = uint64(tiles)
	c.ofResults.Of(channels).Call(w.Args)

	if !c.isInteger() {
		c.replaceNotFinite(w, at, rows, tiles, panel)
	}
	epilogue, pixels := c.epilogues.Of(channels), min(tiles*c.Pixels.Size, t.end.pixel-at.pixel)
	epilogue.runRows(w, sums, c.sumsRow, at, rows, pixels, channel)
	for row := 0; row < rows && at.pixel+pixels == t.end.pixel && t.end.pixel < t.written.pixel; row++ {
		c.writeMargin(w, place{at.image, at.row + row, t.end.pixel}, t.written.pixel, panel)
	}
}

func (c *winograd) isInteger() bool { return c.DType == dtype.I32 }

// replaceNotFinite puts direct sums in place of each tile of a run that is not finite.
// The transforms spread a NaN or an infinity over a whole tile, and can overflow.
func (c *winograd) replaceNotFinite(w *gen.Workspace, at place, rows, tiles, panel int) {
	channel, channels := c.Panels.At(panel)
	sums := w.AddressOf(c.sums)
	for i, check := range memory.As[float32](w.BytesOf(c.checks))[:tiles] {
		if check == 0 {
			continue
		}
		pixel, partSize := i*c.Pixels.Size, c.fallback.parts[0].Outs
		parts := kernel.Range{First: channel / partSize, End: tiling.CeilDiv(channel+channels, partSize)}
		for row := range rows {
			to := sums + uint64((row*c.sumsRow+pixel*c.products.tile-channel)*wordBytes)
			c.fallback.sum(w, place{at.image, at.row + row, at.pixel + pixel}, c.Pixels.Size, parts, to)
		}
	}
}
