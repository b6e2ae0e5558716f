package portable

import (
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

func conv(f *run.Frame, def *ir.Def, args []array, out array) error {
	return bySort(def.DType, convAs[int64], convAs[float64], convAs[complex128])(f, def, args, out)
}

// convolution is, for each group, a product whose rows are the result's pixels and
// whose contracted axis runs over the kernel's taps and the input channels.
type convolution struct {
	axes     []ir.ConvAxis
	x, w     array
	pixels   array // the result's batch and spatial axes
	taps     array // the kernel's spatial axes
	channels int
}

// patch returns where a tap finds its channels in x for a pixel, and false in the padding.
func (c *convolution) patch(pixel, tap int) (at int, ok bool) {
	for i := len(c.axes) - 1; i >= 0; i-- {
		positions, taps := c.pixels.dims[i+1], c.taps.dims[i]
		source, ok := c.axes[i].Source(pixel%positions, tap%taps, c.x.dims[i+1])
		if !ok {
			return 0, false
		}
		at, pixel, tap = at+source*c.x.strides[i+1], pixel/positions, tap/taps
	}
	return c.x.start + at + pixel*c.x.strides[0], true
}

// convTile is a block of one group's pixels and output channels.
type convTile struct{ group, row, rows, column, columns int }

// loadConvTile widens a stretch of the contracted axis for each of a tile's rows and columns.
func loadConvTile[T wide](left, right []T, c *convolution, tile convTile, from, depth int) {
	last := len(c.x.dims) - 1
	for done := 0; done < depth; {
		tap, channel := (from+done)/c.channels, (from+done)%c.channels
		count := min(c.channels-channel, depth-done)
		for i := range tile.rows {
			to := left[i*tileDepth+done:][:count]
			if at, ok := c.patch(tile.row+i, tap); ok {
				load(to, &c.x, at+tile.group*c.x.strides[last-1]+channel*c.x.strides[last], c.x.strides[last])
			} else {
				clear(to)
			}
		}
		at := c.taps.offset(tap) + tile.group*c.w.strides[0] + channel*c.w.strides[last-1]
		for j := range tile.columns {
			load(right[j*tileDepth+done:][:count], &c.w, at+(tile.column+j)*c.w.strides[last], c.w.strides[last-1])
		}
		done += count
	}
}

//go:noinline
func convAs[T wide](f *run.Frame, def *ir.Def, args []array, out array) error {
	last := def.Rank() - 1
	c := &convolution{
		axes: def.ConvAxes(), x: args[0], w: args[1], channels: args[0].dims[last],
		pixels: out.only(ir.Span(0, last-1)), taps: args[1].only(ir.Span(1, last-1)),
	}
	pixels, groups, outputs := ir.Product(c.pixels.dims), def.Dims[last-1], def.Dims[last]
	depth := ir.Product(c.taps.dims) * c.channels
	down, across := (pixels+tileSide-1)/tileSide, (outputs+tileSide-1)/tileSide
	return eachTile(f, def, depth)(down*groups*across, func(w *run.Worker, number int) {
		left, right, sums := tileScratch[T](w)
		tile := convTile{
			group:  number / across % groups,
			row:    number / across / groups * tileSide,
			column: number % across * tileSide,
		}
		tile.rows, tile.columns = min(tileSide, pixels-tile.row), min(tileSide, outputs-tile.column)
		clear(sums[:tile.rows*tileSide])
		for from := 0; from < depth && !f.Cancelled(); from += tileDepth {
			stretch := min(tileDepth, depth-from)
			loadConvTile(left, right, c, tile, from, stretch)
			multiplyTile(sums, left, right, tile.rows, tile.columns, stretch)
		}
		within := tile.group*out.strides[last-1] + tile.column*out.strides[last]
		for i := range tile.rows {
			store(&out, c.pixels.offset(tile.row+i)+within, out.strides[last], sums[i*tileSide:][:tile.columns])
		}
	})
}
