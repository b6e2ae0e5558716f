package conv

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// direct sums a convolution's products as they lie, with no padded or staged copy of the input.
type direct struct {
	*plan.Conv
	tiles     tiling.Axis // of a row's pixels
	cPixel    int
	parts     []plan.ChannelPart
	stretches []stretch[[]*run.Code] // with a kernel for each of parts
	narrow    []narrowTile           // narrowest first; none unless a run may need only a part of each row
}

// narrowTile is the kernels for the last pixels that a run needs, where no tap is in the padding.
type narrowTile struct {
	pixels  int
	kernels []*run.Code
}

func newDirect(g *gen.Generator, m *plan.Conv, tiles tiling.Axis, parts []plan.ChannelPart, cPixel int) *direct {
	d := &direct{Conv: m, tiles: tiles, cPixel: cPixel, parts: parts}
	shape := make([]kernel.Range, 1+m.Along.Taps) // the tile's pixels, and then each tap's reach
	d.stretches = stretchesOf(tiles.Count, func(tile int) []kernel.Range {
		first, pixels := tiles.At(tile)
		shape[0].End, first = pixels, place{pixel: first}.source(m).pixel
		for tap := range m.Along.Taps {
			shape[1+tap] = inside(first+tap*m.Along.Dilation, m.Along.Stride, pixels, m.Along.Inputs)
		}
		return shape
	}, func(shape []kernel.Range) []*run.Code { return d.generate(g, shape[0].End, shape[1:]) })
	return d
}

// generate returns a kernel for each of parts.
func (d *direct) generate(g *gen.Generator, pixels int, reach []kernel.Range) (kernels []*run.Code) {
	x, w := d.A.Strides, d.B.Strides
	k := kernel.Direct{
		DType: d.DType, XType: d.A.DType, WType: d.B.DType, In: d.In,
		Pixels: pixels, Stride: d.Along.Stride, Dilation: d.Along.Dilation, Reach: reach,
		XPixel: x[pixelAxis], XGroup: x[groupAxis],
		WRow: w[rowAxis], WTap: w[pixelAxis], WGroup: w[weightGroupAxis], WIn: w[weightInAxis], WOut: w[weightOutAxis],
		CPixel: d.cPixel, CGroup: d.Out,
	}
	for _, part := range d.parts {
		k.Groups, k.Out, k.XIn = part.Groups, part.Outs, 0
		if part.Groups > 1 {
			k.XIn = x[inAxis]
		}
		kernels = append(kernels, g.Code(k))
	}
	return kernels
}

// addNarrowTiles generates a quarter and a half of a tile. Every width would take longer to generate than it saves.
func (d *direct) addNarrowTiles(g *gen.Generator) {
	for _, pixels := range slices.Compact([]int{tiling.CeilDiv(d.tiles.Size, 4), tiling.CeilDiv(d.tiles.Size, 2)}) {
		reach := slices.Repeat([]kernel.Range{{End: pixels}}, d.Along.Taps)
		d.narrow = append(d.narrow, narrowTile{pixels, d.generate(g, pixels, reach)})
	}
}

// narrowFor returns the kernels of the narrowest tile that has count pixels from first on, or nil if none suits.
func (d *direct) narrowFor(first, count int) []*run.Code {
	a, start := &d.Along, place{pixel: first}.source(d.Conv).pixel
	for _, tile := range d.narrow {
		last := start + (tile.pixels-1)*a.Stride + (a.Taps-1)*a.Dilation
		if 0 < count && count <= tile.pixels && first+tile.pixels <= a.Outputs && start >= 0 && last < a.Inputs {
			return tile.kernels
		}
	}
	return nil
}

// sum computes some parts of the channels for at least so many pixels of one row, from the tile that starts
// at a place. The first pixel's first channel would go at c.
func (d *direct) sum(w *gen.Workspace, at place, pixels int, parts kernel.Range, c uint64) {
	s, first, source := d.Conv, at.pixel/d.tiles.Size, at.source(d.Conv)
	tiles, rest := pixels/d.tiles.Size, pixels%d.tiles.Size
	narrow := d.narrowFor(at.pixel+pixels-rest, rest)
	if rest > 0 && narrow == nil {
		tiles++
	}
	rows := inside(source.row, s.Down.Dilation, s.Down.Taps, s.Down.Inputs)
	source.row += rows.First * s.Down.Dilation
	x := gen.Locate(w.Frame.Buffers, &d.A.Access, source.offsetIn(&d.A.Access))
	weights := gen.Locate(w.Frame.Buffers, &d.B.Access, 0)
	xSize, wSize, cSize := d.A.DType.Size(), d.B.DType.Size(), d.DType.Size()
	w.Args[kernel.DirectRows] = uint64(rows.End - rows.First)
	w.Args[kernel.DirectAbove] = uint64(rows.First)
	w.Args[kernel.DirectBelow] = uint64(s.Down.Taps - rows.End)
	w.Args[kernel.DirectXRow] = uint64(d.A.Strides[rowAxis] * s.Down.Dilation * xSize)
	w.Args[kernel.DirectXIn] = uint64(d.A.Strides[inAxis] * xSize)
	result := &s.Epilogue.Accesses[s.Epilogue.Stores[0].Access]
	ahead, aheadStep := at.locate(w, result, 0), result.Strides[pixelAxis]*result.DType.Size()
	w.Args[kernel.DirectAheadStep] = uint64(aheadStep)
	for i := parts.First; i < parts.End; i++ {
		part := &d.parts[i]
		firstWeight := part.Group*d.B.Strides[weightGroupAxis] + part.Out*d.B.Strides[weightOutAxis]
		w.Args[kernel.DirectW] = weights + uint64(firstWeight*wSize)
		w.Args[kernel.DirectBundles] = uint64(part.Bundles)
		call := func(code *run.Code, pixel, tiles int) {
			firstInput := pixel*s.Along.Stride*d.A.Strides[pixelAxis] + part.Group*d.A.Strides[groupAxis]
			w.Args[kernel.DirectX] = x + uint64(firstInput*xSize)
			w.Args[kernel.DirectC] = c + uint64((pixel*d.cPixel+part.Group*s.Out+part.Out)*cSize)
			w.Args[kernel.DirectAhead] = ahead + uint64(pixel*aheadStep+part.Out*result.DType.Size())
			w.Args[kernel.DirectTiles] = uint64(tiles)
			code.Call(w.Args)
		}
		for j := range d.stretches {
			if start, count := d.stretches[j].within(first, tiles); count > 0 {
				call(d.stretches[j].kernels[i], (start-first)*d.tiles.Size, count)
			}
		}
		if narrow != nil {
			call(narrow[i], pixels-rest, 1)
		}
	}
}

// PrepareDirect returns the step for a direct convolution.
func PrepareDirect(g *gen.Generator, p *plan.DirectConv) run.Step {
	d := newDirect(g, p.Conv, p.Tiles, p.Channels, p.SumsStride)
	sums := g.Reserve(p.Tasks.Size * p.SumsStride * p.DType.Size())
	epilogue := newRowEpilogue(g, p.Conv, p.Epilogue.Dims[groupAxis:], p.SumsStride)
	if p.NeededSums != nil && p.NeededSums[pixelAxis] != 0 && p.Tiles.Count > 1 {
		d.addNarrowTiles(g)
	}
	return forNeeded(p.Conv, func(written, summed place) run.Step {
		ranges := tiling.Evenly(written.pixel, p.Tasks.Size, p.Tiles.Size)
		tasks := written.image * written.row * ranges.Count
		return g.Step(tasks, cyclesFor(p.Conv, summed, p.Cycles), func(w gen.Workspace, task int) {
			row := task / ranges.Count
			first, pixels := ranges.At(task % ranges.Count)
			at := place{row / written.row, row % written.row, first}
			if at.isBefore(summed) {
				d.sum(&w, at, min(pixels, summed.pixel-first), kernel.Range{End: len(d.parts)}, w.AddressOf(sums))
			}
			epilogue.run(&w, w.AddressOf(sums), at, pixels, 0)
		})
	})
}
