package conv

import (
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// placeWeights transforms constant weights now. For others it returns the step that does so in each call.
func (c *winograd) placeWeights(g *gen.Generator, known *gen.Constants) (first run.Step) {
	size := c.Panels.Count * c.panelBytes
	if c.B.Packing.When == plan.PackedPerCall {
		c.weights = func(f *run.Frame) []byte { return f.Shared }
		share := func(f *run.Frame) error { return f.Share(size) }
		return gen.After(share, c.transformWeights(g, func(f *run.Frame) [][]byte { return f.Buffers }))
	}
	if g.OnlyLists() {
		return nil
	}
	source := known.Buffers[c.B.Buffer]
	name := ir.AppendInts([]byte{'W'}, c.B.Strides)
	name = ir.AppendInts(name, []int{
		int(source.ID()), int(c.B.DType), c.B.Offset, c.B.Packing.Panel, c.Rows.Size, c.Pixels.Size, c.In, c.Out,
		c.Down.Taps, c.Along.Taps,
	})
	transformed := known.Packs.Find(name)
	c.weights = func(*run.Frame) []byte { return transformed.Bytes }
	if transformed != nil {
		return nil
	}
	transformed, err := known.Packs.Allocate(size)
	if err != nil {
		g.Fail(err)
		return nil
	}
	g.WithConstant(known, c.B.Buffer, func(buffers [][]byte) run.Step {
		return c.transformWeights(g, func(*run.Frame) [][]byte { return buffers })
	})
	if g.Err == nil {
		known.Packs.Add(name, transformed)
	}
	return nil
}

// transformWeights returns the step that fills c.weights. Its kernels take each input channel as a tile,
// and where several share a word, one place in the words at a time.
func (c *winograd) transformWeights(g *gen.Generator, buffers func(f *run.Frame) [][]byte) run.Step {
	const insPerTask, cyclesPerByte = 32, 2
	own, s, strides, width := g.Fork(), &c.Conv, c.B.Strides, c.products.tile
	perWord, ins := wordBytes/c.PointType().Size(), tiling.BySize(s.In, insPerTask)
	var kernels []tiling.ByLength[*run.Code]
	for _, p := range c.pieces {
		kernels = append(kernels, tiling.ForLengths(c.Panels, func(channels int) *run.Code {
			return own.Code(kernel.Winograd{
				Stage: kernel.OfWeights, Type: c.B.DType, Down: c.down, Along: c.along, Channels: channels,
				Rows: kernel.Range{End: p.rows}, Columns: kernel.Range{End: p.taps},
				FromTile: perWord * strides[weightInAxis], FromRow: strides[rowAxis], FromColumn: strides[pixelAxis],
				FromChannel: strides[weightOutAxis],
				ToTile:      width, ToRow: c.along.Points * c.words * width, ToColumn: c.words * width,
			})
		}))
	}
	g.Fail(own.Err)
	cycles := c.Panels.Count * c.panelBytes / cyclesPerByte
	return own.Step(c.Panels.Count*ins.Count, cycles, func(w gen.Workspace, task int) {
		panel := task / ins.Count
		channel, channels := c.Panels.At(panel)
		in, count := ins.At(task % ins.Count)
		for i, p := range c.pieces {
			to := gen.AddressOf(c.weights(w.Frame)) + uint64(panel*c.panelBytes+(i*s.In+in)/perWord*width*wordBytes)
			corner := p.row*strides[rowAxis] + p.tap*strides[pixelAxis] + channel*strides[weightOutAxis]
			for within := range perWord {
				first := corner + (in+within)*strides[weightInAxis]
				w.Args[kernel.WinogradFrom] = gen.Locate(buffers(w.Frame), &c.B.Access, first)
				w.Args[kernel.WinogradTo] = to + uint64(within*c.PointType().Size())
				w.Args[kernel.WinogradTiles] = uint64(count / perWord)
				kernels[i].Of(channels).Call(w.Args)
			}
		}
	})
}
