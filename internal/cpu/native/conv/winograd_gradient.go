package conv

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

const (
	// A weight gradient has 3 outputs along each axis, and takes the cotangent as its kernel, in pieces of 4 taps.
	gradientTaps, gradientPiece = 3, plan.GradientPiece
	gradientLine                = gradientTaps + gradientPiece - 1
	gradientPoints              = gradientLine * gradientLine

	// tilesAtOnce is the depth of each point's product, which then fits in the nearest cache.
	tilesAtOnce = 48
)

// winogradGradient is the gradient of 3×3 weights by F(3,4), which takes a quarter of the multiplications.
// A task sums the products of the points over one group of images, for one block of the channels.
type winogradGradient struct {
	*plan.Call
	axes               []ir.ConvAxis
	inputs, cotangents gradientFactor
	across, perImage   int // tiles

	panels   tiling.ByLength[tiling.Axis] // of a block of the output channels
	multiply tiling.ByLength[tiling.ByLength[*gen.Microkernel]]
	products pointMatrices // [point][in][out]
	ahead    gen.Region    // lists the pixels of the next tiles

	ofResults    tiling.ByLength[*run.Code]
	sums, checks gen.Region // [in][tap][out], and [in]
}

// gradientFactor is the input or the cotangent.
type gradientFactor struct {
	*plan.Access
	group, image, row, pixel, channel int // strides
	top, left                         int // where the first tile starts
	side                              int // of the pixels under a tile
	blocks                            tiling.Axis
	points                            pointMatrices
	transforms                        tiling.ByLength[[]*run.Code] // by tile of an image
}

// PrepareWeightGradient returns the step for what ir.NewLongConv makes.
func PrepareWeightGradient(g *gen.Generator, call *plan.Call) run.Step {
	x, w := &call.Args[0], &call.Args[1]
	c := &winogradGradient{Call: call, axes: call.Def.ConvAxes(), across: tiling.CeilDiv(w.Dims[2], gradientPiece)}
	c.perImage = c.across * tiling.CeilDiv(w.Dims[1], gradientPiece)
	panel := g.Machine.PanelColumns(dtype.F32)
	c.inputs = gradientFactor{
		Access: &x.Access, group: x.Strides[3], image: x.Strides[4], channel: x.Strides[0],
		top: -c.axes[0].Before, left: -c.axes[1].Before, side: gradientLine,
		blocks: tiling.Evenly(x.Dims[0], plan.GradientBlock, g.Machine.Lanes(dtype.F32)),
	}
	c.cotangents = gradientFactor{
		Access: &w.Access, group: w.Strides[0], image: w.Strides[3], channel: w.Strides[4], side: gradientPiece,
		blocks: tiling.Evenly(w.Dims[4], plan.GradientBlock, panel),
	}
	c.generateTransforms(g, &c.inputs, x.Dims, kernel.OfInputs)
	c.generateTransforms(g, &c.cotangents, w.Dims, kernel.OfWeights)
	c.generateProducts(g, panel)

	groups, blocks := w.Dims[0], c.inputs.blocks.Count*c.cotangents.blocks.Count
	cycles := tiling.Estimate(groups, w.Dims[3], c.perImage, gradientPoints, x.Dims[0], tiling.CeilDiv(w.Dims[4], panel))
	return g.Step(groups*blocks, cycles, func(w gen.Workspace, task int) {
		b := gradientBlock{group: task / blocks}
		b.in, b.ins = c.inputs.blocks.At(task % blocks / c.cotangents.blocks.Count)
		b.out, b.outs = c.cotangents.blocks.At(task % c.cotangents.blocks.Count)
		c.run(&w, b)
	})
}

var gradientAxis = plan.WinogradAxis{Tile: gradientTaps, Points: gradientLine, Pieces: 1}

// generateTransforms makes a kernel for each way in which a tile meets the edges.
func (c *winogradGradient) generateTransforms(g *gen.Generator, f *gradientFactor, dims []int, stage kernel.Stage) {
	f.row, f.pixel = f.Strides[1], f.Strides[2]
	f.points = newPointMatrices(g, gradientPoints, tilesAtOnce, f.blocks.Size)
	f.transforms = tiling.ForLengths(f.blocks, func(channels int) (byTile []*run.Code) {
		k := kernel.Winograd{
			Stage: stage, Type: dtype.F32, Down: gradientAxis, Along: gradientAxis, Channels: channels,
			FromRow: f.row, FromColumn: f.pixel, FromChannel: f.channel,
			ToRow: gradientLine * f.points.point, ToColumn: f.points.point,
		}
		for tile := range c.perImage {
			rows := inside(f.top+tile/c.across*gradientPiece, 1, f.side, dims[1])
			columns := inside(f.left+tile%c.across*gradientPiece, 1, f.side, dims[2])
			if tile > 0 && rows == k.Rows && columns == k.Columns {
				byTile = append(byTile, byTile[tile-1])
				continue
			}
			k.Rows, k.Columns = rows, columns
			byTile = append(byTile, g.Code(k))
		}
		return byTile
	})
}

func (c *winogradGradient) generateProducts(g *gen.Generator, panel int) {
	ins, outs := c.inputs.blocks, c.cotangents.blocks
	_, lastIns := ins.At(ins.Count - 1)
	c.products = newPointMatrices(g, gradientPoints, ins.Size, outs.Size)
	c.ahead = g.ReserveFetches(tilesAtOnce * gradientPiece * gradientPiece * 2 * plan.GradientBlock * wordBytes)
	width := c.products.tile
	c.sums, c.checks = g.Reserve(ins.Size*gradientTaps*gradientTaps*width*wordBytes), g.Reserve(ins.Size*wordBytes)
	c.panels = tiling.ForLengths(outs, func(channels int) tiling.Axis { return tiling.BySize(channels, panel) })
	c.multiply = tiling.ForLengths(outs, func(channels int) tiling.ByLength[*gen.Microkernel] {
		return tiling.ForLengths(c.panels.Of(channels), func(columns int) *gen.Microkernel {
			return g.Microkernel(kernel.GEMM{
				DType: dtype.F32, BType: dtype.F32, Columns: columns, ARow: 1, ADepth: c.inputs.points.tile,
				BDepth: c.cotangents.points.tile, BPadded: true, CRow: width, Fetches: true,
			}, ins.Size, lastIns)
		})
	})
	c.ofResults = tiling.ForLengths(outs, func(channels int) *run.Code {
		return g.Code(kernel.Winograd{
			Stage: kernel.OfResults, Type: dtype.F32, Down: gradientAxis, Along: gradientAxis, Channels: channels,
			Rows: kernel.Range{End: gradientLine}, Columns: kernel.Range{End: gradientLine},
			FromTile: width, FromRow: gradientLine * c.products.point, FromColumn: c.products.point, FromChannel: 1,
			ToTile: gradientTaps * gradientTaps * width, ToRow: gradientTaps * width, ToColumn: width,
		})
	})
}

// gradientBlock is one task's part of the result.
type gradientBlock struct{ group, in, ins, out, outs int }

func (c *winogradGradient) run(w *gen.Workspace, b gradientBlock) {
	batches := tiling.Evenly(c.Args[1].Dims[3]*c.perImage, tilesAtOnce, kernel.GEMMUnroll)
	for i := range batches.Count {
		if w.Frame.Cancelled() {
			return
		}
		first, tiles := batches.At(i)
		c.transform(w, &c.inputs, b.group, b.in, b.ins, first, tiles)
		c.transform(w, &c.cotangents, b.group, b.out, b.outs, first, tiles)
		ahead := w.FetchesIn(c.ahead)
		for tile := first + tiles; tile < min(first+2*tiles, batches.Total); tile++ {
			c.listTile(&ahead, w, &c.inputs, b.group, b.in, b.ins, tile)
			c.listTile(&ahead, w, &c.cotangents, b.group, b.out, b.outs, tile)
		}
		ahead.Spread(gradientPoints * c.panels.Of(b.outs).Count * tiling.CeilDiv(b.ins, kernel.TileRows))
		c.multiplyPoints(w, b, gen.MicrokernelArgs{Rows: b.ins, Depth: tiles, Accumulate: i > 0, Fetches: &ahead})
	}
	w.Args[kernel.WinogradFrom] = w.AddressOf(c.products.Region)
	w.Args[kernel.WinogradTo] = w.AddressOf(c.sums)
	w.Args[kernel.WinogradChecks] = w.AddressOf(c.checks)
	w.Args[kernel.WinogradTiles] = uint64(b.ins)
	c.ofResults.Of(b.outs).Call(w.Args)
	c.store(w, b)
}

func (c *winogradGradient) transform(w *gen.Workspace, f *gradientFactor, group, channel, channels, first, tiles int) {
	transforms := f.transforms.Of(channels)
	for i := range tiles {
		w.Args[kernel.WinogradFrom] = gen.Locate(w.Frame.Buffers, f.Access, c.cornerOf(f, group, channel, first+i))
		w.Args[kernel.WinogradTo] = w.AddressOf(f.points.Region) + uint64(i*f.points.tile*wordBytes)
		w.Args[kernel.WinogradTiles] = 1
		transforms[(first+i)%c.perImage].Call(w.Args)
	}
}

// cornerOf returns the offset of the first pixel under one of a group's tiles, which may lie in the padding.
func (c *winogradGradient) cornerOf(f *gradientFactor, group, channel, tile int) int {
	image, tile := tile/c.perImage, tile%c.perImage
	row, pixel := f.top+tile/c.across*gradientPiece, f.left+tile%c.across*gradientPiece
	return group*f.group + image*f.image + row*f.row + pixel*f.pixel + channel*f.channel
}

// listTile adds the pixels that a tile does not share with those before it.
func (c *winogradGradient) listTile(
	list *gen.Fetches, w *gen.Workspace, f *gradientFactor, group, channel, channels, tile int,
) {
	first := c.cornerOf(f, group, channel, tile) + (f.side-gradientPiece)*(f.row+f.pixel)
	for row := range gradientPiece {
		start := gen.Locate(w.Frame.Buffers, f.Access, first+row*f.row)
		list.Add(start, channels*wordBytes, gradientPiece, f.pixel*wordBytes)
	}
}

func (c *winogradGradient) multiplyPoints(w *gen.Workspace, b gradientBlock, args gen.MicrokernelArgs) {
	panels, multiply := c.panels.Of(b.outs), c.multiply.Of(b.outs)
	at := func(m *pointMatrices, point, channel int) uint64 {
		return w.AddressOf(m.Region) + uint64((point*m.point+channel)*wordBytes)
	}
	for point := range gradientPoints {
		args.A = at(&c.inputs.points, point, 0)
		for i := range panels.Count {
			channel, channels := panels.At(i)
			args.B, args.C = at(&c.cotangents.points, point, channel), at(&c.products, point, channel)
			multiply.Of(channels).Call(w.Args, &args)
		}
	}
}

// store copies a block's sums to the result. The transforms spread a NaN or an infinity
// over all the taps, and can overflow, so it replaces each sum that is not finite.
func (c *winogradGradient) store(w *gen.Workspace, b gradientBlock) {
	sums, checks := memory.As[float32](w.BytesOf(c.sums)), memory.As[float32](w.BytesOf(c.checks))
	result, strides := memory.As[float32](w.Frame.Buffers[c.Out.Buffer]), c.Out.Strides
	for in := range b.ins {
		for tap := range gradientTaps * gradientTaps {
			row, pixel := tap/gradientTaps, tap%gradientTaps
			to := result[c.Out.Offset+(b.in+in)*strides[0]+row*strides[1]+pixel*strides[2]+b.group*strides[3]+b.out:]
			copy(to[:b.outs], sums[(in*gradientTaps*gradientTaps+tap)*c.products.tile:])
			for out := 0; checks[in] != 0 && out < b.outs && !w.Frame.Cancelled(); out++ {
				if !(math.Abs(float64(to[out])) <= math.MaxFloat32) {
					to[out] = c.directSum(w.Frame.Buffers, b.group, b.in+in, b.out+out, row, pixel)
				}
			}
		}
	}
}

// directSum stops at a NaN, which comes soon when most sums need it.
func (c *winogradGradient) directSum(buffers [][]byte, group, in, out, tapRow, tapPixel int) (sum float32) {
	x, g, sizes := &c.inputs, &c.cotangents, c.Args[1].Dims
	inputs, cotangents := memory.As[float32](buffers[x.Buffer]), memory.As[float32](buffers[g.Buffer])
	xStart, gStart := x.Start(buffers)+group*x.group+in*x.channel, g.Start(buffers)+group*g.group+out*g.channel
	for line := 0; line < sizes[3]*sizes[1] && !math.IsNaN(float64(sum)); line++ {
		image, row := line/sizes[1], line%sizes[1]
		sourceRow, rowInside := c.axes[0].Source(tapRow, row, c.Args[0].Dims[1])
		for pixel := range sizes[2] {
			var input float32
			if source, ok := c.axes[1].Source(tapPixel, pixel, c.Args[0].Dims[2]); ok && rowInside {
				input = inputs[xStart+image*x.image+sourceRow*x.row+source*x.pixel]
			}
			sum += input * cotangents[gStart+image*g.image+row*g.row+pixel*g.pixel]
		}
	}
	return sum
}
