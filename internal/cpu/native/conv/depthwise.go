package conv

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/cpu/native/matmul"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// depthwise stages a block's inputs for one panel of channels, and convolves them where they then lie.
type depthwise struct {
	*plan.DepthwiseConv
	inputs, weights gen.Region // [row][pixel][channel]
	row, pixel      int        // the strides of inputs
	wholeRows       bool       // a call stages many rows, which are short and all alike

	stagers, ofWeights tiling.ByLength[*gen.Loop]
	kernels            tiling.ByLength[*run.Code]

	// If the input is a product, it goes to sums a few rows at a time, and the stagers are its epilogue.
	multiply   tiling.ByLength[*gen.Microkernel]
	packed     func(*run.Frame) []byte
	sums       gen.Region
	rowsAtOnce int
}

// block is the part of the result that a task computes.
type block struct {
	place
	rows, pixels      int
	channel, channels int
}

// shortestLoneRow is the pixels that are worth a call of their own.
const shortestLoneRow = 48

// PrepareDepthwise returns the step for a depthwise convolution.
func PrepareDepthwise(g *gen.Generator, p *plan.DepthwiseConv, known *gen.Constants) run.Step {
	d := &depthwise{DepthwiseConv: p}
	d.wholeRows = p.Pixels.Count == 1 && p.Along.Inputs < shortestLoneRow && !isCut(p.Conv)
	d.pixel = tiling.RoundUp(p.Panels.Size, g.Machine.Lanes(dtype.F32))
	d.row = g.Machine.Unaliased(p.Along.Reach(p.Pixels.Size) * d.pixel)
	d.inputs = g.Reserve(p.Down.Reach(p.Rows.Size) * d.row * wordBytes)
	d.weights = g.Reserve(p.Depth * d.pixel * wordBytes)
	first := d.placeInputs(g, known)
	d.generate(g)
	return gen.After(first, forNeeded(p.Conv, func(written, _ place) run.Step {
		rows, pixels := tiling.Evenly(written.row, p.Rows.Size, 1), p.Pixels
		if written.pixel < pixels.Total {
			pixels = tiling.Evenly(min(tiling.RoundUp(written.pixel, p.Tile), pixels.Total), pixels.Size, p.Tile)
		}
		tasks := written.image * rows.Count * pixels.Count * p.Panels.Count
		return g.Step(tasks, cyclesFor(p.Conv, written, p.Cycles), func(w gen.Workspace, task int) {
			number := task / p.Panels.Count
			b := block{place: place{image: number / (rows.Count * pixels.Count)}}
			b.row, b.rows = rows.At(number / pixels.Count % rows.Count)
			b.pixel, b.pixels = pixels.At(number % pixels.Count)
			b.channel, b.channels = p.Panels.At(task % p.Panels.Count)
			d.stage(&w, &b, number)
			d.convolve(&w, &b)
		})
	}))
}

// pixelsInside returns which of the pixels that a block's taps meet are not padding.
func (d *depthwise) pixelsInside(first, pixels int) kernel.Range {
	return inside(place{pixel: first}.source(d.Conv).pixel, 1, d.Along.Reach(pixels), d.Along.Inputs)
}

// placeInputs returns the step that must run first, if there is one.
func (d *depthwise) placeInputs(g *gen.Generator, known *gen.Constants) (first run.Step) {
	staged, whole := gen.Strided(dtype.F32, 0, d.row, d.pixel, 1), d.pixelsInside(0, d.Pixels.Size)
	width, axis := 1, pixelAxis
	if d.wholeRows {
		width, axis = max(whole.End-whole.First, 1), rowAxis
	}
	var stager plan.Loop
	if m := d.Source; m == nil {
		from := d.A.Access
		from.Strides = append(from.Strides[:groupAxis:groupAxis], from.Strides[groupAxis]/d.In)
		stager = *plan.Copy(nil, from, staged)
	} else {
		first = d.placeProduct(g, known, width)
		stager = m.EpilogueFrom(gen.Strided(dtype.F32, 0, width*d.pixel, d.pixel, 1))
		stager.Accesses[stager.Stores[0].Access] = staged
	}
	d.stagers = tiling.ForLengths(d.Panels, func(channels int) *gen.Loop {
		sized := stager
		sized.Dims = []int{1, 1, width, channels}
		return g.Loop(&sized, axis)
	})
	return first
}

// mostWaitingSums is the pixels whose sums wait for the source's epilogue, in the nearest cache.
const mostWaitingSums = 128

func (d *depthwise) placeProduct(g *gen.Generator, known *gen.Constants, width int) (first run.Step) {
	m, counts := d.Source, ir.Span(1, kernel.TileRows+1) // which gives every height
	d.rowsAtOnce = 1
	if d.wholeRows {
		if m.A.Strides[rowAxis] == width*m.A.Strides[pixelAxis] {
			d.rowsAtOnce = max(mostWaitingSums/width, 1)
		}
		counts = nil
		for rows := range d.rowsAtOnce {
			counts = append(counts, (rows+1)*width)
		}
	}
	d.sums = g.Reserve(max(mostWaitingSums, d.Along.Reach(d.Pixels.Size)) * d.pixel * wordBytes)
	d.multiply = tiling.ForLengths(d.Panels, func(channels int) *gen.Microkernel {
		return g.Microkernel(kernel.GEMM{
			DType: dtype.F32, BType: dtype.F32, Columns: channels, ARow: m.A.Strides[pixelAxis], ADepth: 1,
			BDepth: m.B.Packing.Panel, BPadded: true, CRow: d.pixel,
		}, counts...)
	})
	d.packed, first = matmul.PackWhole(g, m, known)
	return first
}

func (d *depthwise) generate(g *gen.Generator) {
	order := []int{pixelAxis, weightInAxis, weightGroupAxis, weightOutAxis}
	d.ofWeights = tiling.ForLengths(d.Panels, func(channels int) *gen.Loop {
		from := gen.Strided(d.B.DType, ir.Pick(d.B.Strides, order)...)
		to := gen.Strided(dtype.F32, d.In*d.pixel, d.pixel, d.Out, 1)
		dims := plan.Coalesce([]int{d.Along.Taps, d.In, channels / d.Out, d.Out}, &from.Strides, &to.Strides)
		from.Strides = lists.Insert(from.Strides, 0, d.B.Strides[rowAxis])
		to.Strides = lists.Insert(to.Strides, 0, d.Along.Taps*d.In*d.pixel)
		return g.Loop(plan.Copy(lists.Insert(dims, 0, d.Down.Taps), from, to), 0)
	})
	d.kernels = tiling.ForLengths(d.Panels, func(channels int) *run.Code {
		epilogue := d.EpilogueFrom(gen.Strided(dtype.F32, 0, 0, 0, 0))
		epilogue.Dims = []int{d.Tile, channels}
		for i := range epilogue.Accesses {
			a := &epilogue.Accesses[i]
			a.Strides, a.Indirect = a.Strides[pixelAxis:], nil
		}
		return g.Code(kernel.Depthwise{
			Rows: d.Down.Taps, Along: d.Along, Group: d.In,
			Pixels: d.Tile, Rest: d.Along.Outputs % d.Tile, Pixel: d.pixel,
			Epilogue: kernel.NewLoop(g.VM, &epilogue, 0),
		})
	})
}

// stage fills inputs. The padding is there already if the worker's last task had the same block.
func (d *depthwise) stage(w *gen.Workspace, b *block, number int) {
	corner := b.source(d.Conv)
	rows, pixels := inside(corner.row, 1, d.Down.Reach(b.rows), d.Down.Inputs), d.pixelsInside(b.pixel, b.pixels)
	if w.Holds != number {
		w.Holds = number
		d.pad(memory.As[float32](w.BytesOf(d.inputs)), b, rows, pixels)
	}
	width, step := pixels.End-pixels.First, 1
	switch {
	case width == 0:
		return
	case d.Source != nil:
		step = d.rowsAtOnce
	case d.wholeRows:
		step = rows.End
	}
	stager := d.stagers.Of(b.channels)
	for row := rows.First; row < rows.End; row += step {
		at, count := place{b.image, corner.row + row, corner.pixel + pixels.First}, min(step, rows.End-row)
		pointers, locating := w.Args[kernel.LoopPointers:], stager.Pointers
		if d.Source != nil {
			d.multiplyPixels(w, b, at, count*width)
			locating = locating[:len(locating)-1]
			pointers[len(locating)] = w.AddressOf(d.sums)
		}
		for i, a := range locating {
			if i == stager.Stores[0].Access {
				pointers[i] = w.AddressOf(d.inputs) + uint64((row*d.row+pixels.First*d.pixel)*wordBytes)
			} else {
				pointers[i] = at.locate(w, a, b.channel)
			}
		}
		if !d.wholeRows {
			count = width
		}
		stager.Call(w.Args, count)
	}
}

// pad writes zeros around the rows and pixels that are inside the image.
func (d *depthwise) pad(inputs []float32, b *block, rows, pixels kernel.Range) {
	for row := range d.Down.Reach(b.rows) {
		line := inputs[row*d.row:][:d.Along.Reach(b.pixels)*d.pixel]
		if rows.Has(row) {
			clear(line[:pixels.First*d.pixel])
			line = line[pixels.End*d.pixel:]
		}
		clear(line)
	}
}

func (d *depthwise) multiplyPixels(w *gen.Workspace, b *block, at place, pixels int) {
	m := d.Source
	panelBytes := m.Depth * m.B.Packing.Panel * wordBytes
	weights := gen.AddressOf(d.packed(w.Frame)) + uint64(b.channel/m.B.Packing.Panel*panelBytes)
	d.multiply.Of(b.channels).Call(w.Args, &gen.MicrokernelArgs{
		A: at.locate(w, &m.A.Access, 0), B: weights, C: w.AddressOf(d.sums), Rows: pixels, Depth: m.Depth,
		Ahead: weights + uint64(panelBytes), AheadBytes: panelBytes,
	})
}

func (d *depthwise) convolve(w *gen.Workspace, b *block) {
	weights := gen.Locate(w.Frame.Buffers, &d.B.Access, b.channel/d.Out*d.B.Strides[weightGroupAxis])
	d.ofWeights.Of(b.channels).Call(w.Args, d.Down.Taps, weights, w.AddressOf(d.weights))

	w.Args[kernel.DepthwiseX], w.Args[kernel.DepthwiseW] = w.AddressOf(d.inputs), w.AddressOf(d.weights)
	w.Args[kernel.DepthwiseRows], w.Args[kernel.DepthwiseTiles] = uint64(b.rows), uint64(b.pixels/d.Tile)
	w.Args[kernel.DepthwiseRest] = uint64(min(b.pixels%d.Tile, 1))
	w.Args[kernel.DepthwiseXRow] = uint64(d.Down.Dilation * d.row * wordBytes)
	w.Args[kernel.DepthwiseXStep] = uint64(d.Down.Stride * d.row * wordBytes)
	for i := range d.Epilogue.Accesses {
		a := &d.Epilogue.Accesses[i]
		w.Args[kernel.DepthwisePointers+2*i] = b.locate(w, a, b.channel)
		w.Args[kernel.DepthwisePointers+2*i+1] = uint64(a.Strides[rowAxis] * kernel.ElementBytes(a))
	}
	d.kernels.Of(b.channels).Call(w.Args)
}
