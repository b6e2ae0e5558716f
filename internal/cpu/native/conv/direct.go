package conv

import (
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
}

func newDirect(g *gen.Generator, m *plan.Conv, tiles tiling.Axis, parts []plan.ChannelPart, cPixel int) *direct {
	x, w := m.A.Strides, m.B.Strides
	d := &direct{Conv: m, tiles: tiles, cPixel: cPixel, parts: parts}
	k := kernel.Direct{
		DType: m.DType, XType: m.A.DType, WType: m.B.DType, In: m.In, Stride: m.Along.Stride,
		Dilation: m.Along.Dilation,
		XPixel:   x[pixelAxis], XGroup: x[groupAxis],
		WRow: w[rowAxis], WTap: w[pixelAxis], WGroup: w[weightGroupAxis], WIn: w[weightInAxis], WOut: w[weightOutAxis],
		CPixel: cPixel, CGroup: m.Out,
	}
	shape := make([]kernel.Range, 1+m.Along.Taps) // the tile's pixels, and then each tap's reach
	d.stretches = stretchesOf(tiles.Count, func(tile int) []kernel.Range {
		first, pixels := tiles.At(tile)
		shape[0].End, first = pixels, place{pixel: first}.source(m).pixel
		for tap := range m.Along.Taps {
			shape[1+tap] = inside(first+tap*m.Along.Dilation, m.Along.Stride, pixels, m.Along.Inputs)
		}
		return shape
	}, func(shape []kernel.Range) (kernels []*run.Code) {
		k.Pixels, k.Reach = shape[0].End, shape[1:]
		for _, part := range d.parts {
			k.Groups, k.Out, k.XIn = part.Groups, part.Outs, 0
			if part.Groups > 1 {
				k.XIn = x[inAxis]
			}
			kernels = append(kernels, g.Code(k))
		}
		return kernels
	})
	return d
}

// sum computes some parts of the channels for tiles of one row, from the one that starts at a place.
// The first pixel's first channel would go at c.
func (d *direct) sum(w *gen.Workspace, at place, tiles int, parts kernel.Range, c uint64) {
	s, first, source := d.Conv, at.pixel/d.tiles.Size, at.source(d.Conv)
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
	for i := parts.First; i < parts.End; i++ {
		part := &d.parts[i]
		firstWeight := part.Group*d.B.Strides[weightGroupAxis] + part.Out*d.B.Strides[weightOutAxis]
		w.Args[kernel.DirectW] = weights + uint64(firstWeight*wSize)
		w.Args[kernel.DirectBundles] = uint64(part.Bundles)
		for j := range d.stretches {
			if start, count := d.stretches[j].within(first, tiles); count > 0 {
				pixel := (start - first) * d.tiles.Size
				firstInput := pixel*s.Along.Stride*d.A.Strides[pixelAxis] + part.Group*d.A.Strides[groupAxis]
				w.Args[kernel.DirectX] = x + uint64(firstInput*xSize)
				w.Args[kernel.DirectC] = c + uint64((pixel*d.cPixel+part.Group*s.Out+part.Out)*cSize)
				w.Args[kernel.DirectTiles] = uint64(count)
				d.stretches[j].kernels[i].Call(w.Args)
			}
		}
	}
}

// PrepareDirect returns the step for a direct convolution.
func PrepareDirect(g *gen.Generator, p *plan.DirectConv) run.Step {
	d := newDirect(g, p.Conv, p.Tiles, p.Channels, p.SumsStride)
	sums := g.Reserve(p.Tasks.Size * p.SumsStride * p.DType.Size())
	epilogue := newRowEpilogue(g, p.Conv, p.Epilogue.Dims[groupAxis:], p.SumsStride)
	ranges, rows := p.Tasks, p.Down.Outputs
	return g.Step(p.Images()*rows*ranges.Count, p.Cycles, func(w gen.Workspace, task int) {
		row := task / ranges.Count
		first, pixels := ranges.At(task % ranges.Count)
		at := place{row / rows, row % rows, first}
		d.sum(&w, at, tiling.CeilDiv(pixels, d.tiles.Size), kernel.Range{End: len(d.parts)}, w.AddressOf(sums))
		epilogue.run(&w, w.AddressOf(sums), at, pixels, 0)
	})
}
