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
	*plan.Matmul
	tiles     tiling.Axis // of a row's pixels
	cPixel    int
	parts     []channelPart
	stretches []stretch[[]*run.Code] // with a kernel for each of parts
}

// channelPart is the channels of one call: some outputs of each group, for so many blocks of groups.
type channelPart struct {
	group, groups, blocks int
	out, outs             int
}

// channelParts covers the channels with vectors of whole groups if they are small, or else with pieces of each.
func channelParts(s *plan.Sliding, lanes int) (parts []channelPart) {
	const shuffledVectors = 2
	if together := min(lanes/s.Out, shuffledVectors*lanes/s.In, s.Groups); together > 1 {
		parts = append(parts, channelPart{0, together, s.Groups / together, 0, s.Out})
		if rest := s.Groups % together; rest > 0 {
			parts = append(parts, channelPart{s.Groups - rest, rest, 1, 0, s.Out})
		}
		return parts
	}
	for out := 0; out < s.Out; out += kernel.DirectVectors * lanes {
		parts = append(parts, channelPart{0, 1, s.Groups, out, min(s.Out-out, kernel.DirectVectors*lanes)})
	}
	return parts
}

func newDirect(g *gen.Generator, m *plan.Matmul, tiles tiling.Axis, cPixel int) *direct {
	s, x, w := m.Sliding, m.A.Strides, m.B.Strides
	d := &direct{Matmul: m, tiles: tiles, cPixel: cPixel, parts: channelParts(s, g.VM.VectorBytes/m.DType.Size())}
	k := kernel.Direct{
		DType: m.DType, XType: m.A.DType, WType: m.B.DType, In: s.In, Stride: s.Along.Stride, Dilation: s.Along.Dilation,
		XRow: x[rowAxis] * s.Down.Dilation, XPixel: x[pixelAxis], XGroup: x[groupAxis], XIn: x[inAxis],
		WRow: w[rowAxis], WTap: w[pixelAxis], WGroup: w[weightGroupAxis], WIn: w[weightInAxis], WOut: w[weightOutAxis],
		CPixel: cPixel, CGroup: s.Out,
	}
	shape := make([]kernel.Range, 1+s.Along.Taps) // the tile's pixels, and then each tap's reach
	d.stretches = stretchesOf(tiles.Count, func(tile int) []kernel.Range {
		first, pixels := tiles.At(tile)
		shape[0].End, first = pixels, place{pixel: first}.source(s).pixel
		for tap := range s.Along.Taps {
			shape[1+tap] = inside(first+tap*s.Along.Dilation, s.Along.Stride, pixels, s.Along.Inputs)
		}
		return shape
	}, func(shape []kernel.Range) (kernels []*run.Code) {
		k.Pixels, k.Reach = shape[0].End, shape[1:]
		for _, part := range d.parts {
			k.Groups, k.Out = part.groups, part.outs
			kernels = append(kernels, g.Code(k))
		}
		return kernels
	})
	return d
}

// sum computes some parts of the channels for tiles of one row, from the one that starts at a place.
// The first pixel's first channel would go at c.
func (d *direct) sum(w *gen.Workspace, at place, tiles int, parts kernel.Range, c uint64) {
	s, first, source := d.Sliding, at.pixel/d.tiles.Size, at.source(d.Sliding)
	rows := inside(source.row, s.Down.Dilation, s.Down.Taps, s.Down.Inputs)
	source.row += rows.First * s.Down.Dilation
	x := gen.Locate(w.Frame.Buffers, &d.A, source.offsetIn(&d.A))
	weights := gen.Locate(w.Frame.Buffers, &d.B, 0)
	xSize, wSize, cSize := d.A.DType.Size(), d.B.DType.Size(), d.DType.Size()
	w.Args[kernel.DirectRows] = uint64(rows.End - rows.First)
	w.Args[kernel.DirectAbove], w.Args[kernel.DirectBelow] = uint64(rows.First), uint64(s.Down.Taps-rows.End)
	for i := parts.First; i < parts.End; i++ {
		part := &d.parts[i]
		w.Args[kernel.DirectW] = weights + uint64((part.group*d.B.Strides[weightGroupAxis]+part.out*d.B.Strides[weightOutAxis])*wSize)
		w.Args[kernel.DirectBundles] = uint64(part.blocks)
		for j := range d.stretches {
			if start, count := d.stretches[j].within(first, tiles); count > 0 {
				pixel := (start - first) * d.tiles.Size
				w.Args[kernel.DirectX] = x + uint64((pixel*s.Along.Stride*d.A.Strides[pixelAxis]+part.group*d.A.Strides[groupAxis])*xSize)
				w.Args[kernel.DirectC] = c + uint64((pixel*d.cPixel+part.group*s.Out+part.out)*cSize)
				w.Args[kernel.DirectTiles] = uint64(count)
				d.stretches[j].kernels[i].Call(w.Args)
			}
		}
	}
}

// PrepareDirect gives each task all the channels of a piece of one row, short enough that its sums stay in the nearest cache.
func PrepareDirect(g *gen.Generator, m *plan.Matmul) run.Step {
	const mostStagedBytes = 16 << 10
	s, size := m.Sliding, m.DType.Size()
	lanes, images := g.VM.VectorBytes/size, m.Epilogue.Dims[imageAxis]
	tiles := tiling.Evenly(s.Along.Outputs, kernel.DirectPixels(g.VM, min(tiling.CeilDiv(s.Out, lanes), kernel.DirectVectors)), 1)
	d := newDirect(g, m, tiles, g.Machine.Unaliased(s.Groups*s.Out))
	perPixel := 0
	for _, part := range d.parts {
		perPixel += tiling.Estimate(part.blocks, tiling.CeilDiv(part.outs, lanes), m.Depth+kernel.Cost(m.Epilogue))
	}
	cycles := tiling.Estimate(images, s.Down.Outputs, s.Along.Outputs, perPixel)
	pieces := tiling.Evenly(s.Along.Outputs, min(mostStagedBytes/(d.cPixel*size), g.Machine.CyclesPerTask(cycles)/perPixel), tiles.Size)
	sums, epilogue := g.Reserve(pieces.Size*d.cPixel*size), newRowEpilogue(g, m, m.Epilogue.Dims[groupAxis:], d.cPixel)
	return g.Step(images*s.Down.Outputs*pieces.Count, cycles, func(w gen.Workspace, task int) {
		row := task / pieces.Count
		first, pixels := pieces.At(task % pieces.Count)
		at := place{row / s.Down.Outputs, row % s.Down.Outputs, first}
		d.sum(&w, at, tiling.CeilDiv(pixels, tiles.Size), kernel.Range{End: len(d.parts)}, w.AddressOf(sums))
		epilogue.run(&w, w.AddressOf(sums), at, pixels, 0)
	})
}
