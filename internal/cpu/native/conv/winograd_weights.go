package native

import (
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// placeWeights transforms constant weights now. For others it returns the step that does so in each call.
func (c *winograd) placeWeights(g *generator, known *Constants) (first run.Step) {
	size, source := c.panels.count*c.panelBytes(), known.Buffers[c.B.Buffer]
	if source == nil || len(c.B.Indirect) > 0 {
		c.weights = func(f *run.Frame) []byte { return f.Shared }
		share := func(f *run.Frame) error { return f.Share(size) }
		return after(share, c.transformWeights(g, func(f *run.Frame) [][]byte { return f.Buffers }))
	}
	name := ir.AppendInts([]byte{'W'}, c.B.Strides)
	name = ir.AppendInts(name, []int{int(source.ID()), int(c.B.DType), c.B.Offset, c.panel, c.down.size, c.along.size, c.Sliding.In, c.Sliding.Out})
	transformed := known.Packs.weights.Get(string(name))
	c.weights = func(*run.Frame) []byte { return transformed.Bytes }
	if transformed != nil {
		return nil
	}
	transformed, err := known.Packs.allocate(size)
	if err != nil {
		g.fail(err)
		return nil
	}
	g.withConstant(known, c.B.Buffer, func(buffers [][]byte) run.Step {
		return c.transformWeights(g, func(*run.Frame) [][]byte { return buffers })
	})
	if g.err == nil {
		known.Packs.weights.Add(string(name), transformed)
	}
	return nil
}

// transformWeights returns the step that fills c.weights. Its kernels take each input channel as a tile.
func (c *winograd) transformWeights(g *generator, buffers func(f *run.Frame) [][]byte) run.Step {
	const insPerTask, cyclesPerByte = 32, 2
	own, s, strides, width := &generator{machine: g.machine}, c.Sliding, c.B.Strides, c.products.tile
	kernels := forLengths(c.panels, func(channels int) *run.Code {
		return own.code(kernel.Winograd{
			Stage: kernel.OfWeights, Type: c.B.DType, Height: c.down.size, Width: c.along.size, Channels: channels,
			Rows: kernel.Range{End: s.Down.Taps}, Columns: kernel.Range{End: s.Along.Taps},
			FromTile: strides[weightInAxis], FromRow: strides[rowAxis], FromColumn: strides[pixelAxis], FromChannel: strides[weightOutAxis],
			ToTile: width, ToRow: c.rowPoints * s.In * width, ToColumn: s.In * width,
		})
	})
	g.fail(own.err)
	ins := blocksOf(s.In, insPerTask)
	return own.step(c.panels.count*ins.count, c.panels.count*c.panelBytes()/cyclesPerByte, func(w workspace, task int) {
		panel := task / ins.count
		channel, channels := c.panels.at(panel)
		in, count := ins.at(task % ins.count)
		w.frame[kernel.WinogradFrom] = locate(buffers(w.Frame), &c.B, in*strides[weightInAxis]+channel*strides[weightOutAxis])
		w.frame[kernel.WinogradTo] = uint64(memory.Address(c.weights(w.Frame))) + uint64(panel*c.panelBytes()+in*width*f32Bytes)
		w.frame[kernel.WinogradTiles] = uint64(count)
		kernels.of(channels).Call(w.frame)
	})
}
