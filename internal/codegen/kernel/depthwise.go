package kernel

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Depthwise describes the kernel that convolves each of a few channels, or small groups of them, by itself in F32.
// Its input is a block that has its padding already. The epilogue runs on the sums in their registers.
// Strides count elements.
type Depthwise struct {
	Rows         int // of taps
	Along        plan.SpatialAxis
	Group        int // channels
	Pixels, Rest int // of a tile, and of a shorter one that may end each row
	Pixel        int // from one to the next in the input, and from the weights of one tap and input channel to the next

	// Epilogue has the axes [pixel, channel], and the sums as its last access. It takes lanes of 32 bits.
	Epilogue *Loop
}

// The arguments of a Depthwise.
const (
	DepthwiseX = iota
	DepthwiseW
	DepthwiseRows
	DepthwiseTiles
	DepthwiseRest     // 1 to end each row with the shorter tile
	DepthwiseXRow     // bytes from one row of taps to the next: an argument, so that one kernel serves every width
	DepthwiseXStep    // likewise for a row of the result
	DepthwisePointers // for each access of the epilogue but the last, an address and the bytes to its next row
)

// AppendKey implements Description.
func (d Depthwise) AppendKey(key []byte) []byte {
	return d.Epilogue.AppendKey(ir.AppendInts(append(key, 'd'), []int{
		d.Rows, d.Group, d.Along.Taps, d.Along.Stride, d.Along.Dilation, d.Pixels, d.Rest, d.Pixel,
	}))
}

type depthwiseWriter struct {
	Depthwise
	b        *vm.Builder
	epilogue loopWriter
	x        vm.Scalar
	pointers []vm.Scalar
}

const floatBytes = 4

// Write implements Description.
func (d Depthwise) Write(m *vm.Machine) *vm.Builder {
	accesses := d.Epilogue.Accesses[:len(d.Epilogue.Accesses)-1]
	b := vm.NewBuilder(m, floatBytes, DepthwisePointers+2*len(accesses))
	tiled := *d.Epilogue
	tiled.tiled = true // a bundle's parts are pixels
	w := depthwiseWriter{Depthwise: d, b: b, epilogue: loopWriter{Loop: &tiled, b: b}}

	rowX, rows := b.Copy(b.Argument(DepthwiseX)), make([]vm.Scalar, len(accesses))
	for i := range rows {
		rows[i] = b.Copy(b.Argument(DepthwisePointers + 2*i))
	}
	b.Repeat(b.Argument(DepthwiseRows), func() {
		w.x = b.Copy(rowX)
		for _, row := range rows {
			w.pointers = append(w.pointers, b.Copy(row))
		}
		b.Repeat(b.Argument(DepthwiseTiles), func() { w.tile(d.Pixels) })
		if d.Rest > 0 {
			b.Repeat(b.Argument(DepthwiseRest), func() { w.tile(d.Rest) })
		}
		b.AdvanceBy(rowX, b.Argument(DepthwiseXStep))
		for i, row := range rows {
			b.AdvanceBy(row, b.Argument(DepthwisePointers+2*i+1))
		}
	})
	return b
}

func (w *depthwiseWriter) advance(pixels, channels int) {
	w.b.Advance(w.x, pixels*w.Along.Stride*w.Pixel*floatBytes)
	if w.Group <= w.b.Lanes { // or else all the channels are one group
		w.b.Advance(w.x, channels*floatBytes)
	}
	for i, pointer := range w.pointers {
		a := &w.Epilogue.Accesses[i]
		w.b.Advance(pointer, (pixels*a.Strides[0]+channels*a.Strides[1])*ElementBytes(a))
	}
}

// tile computes all the channels of so many pixels, and moves past them.
func (w *depthwiseWriter) tile(pixels int) {
	b, channels := w.b, w.Epilogue.Dims[1]
	weights, vectors := b.Copy(b.Argument(DepthwiseW)), channels/b.Lanes
	b.Times(vectors, func() {
		w.finish(w.sums(weights, pixels), b.Lanes)
		w.advance(0, b.Lanes)
		b.Advance(weights, b.Lanes*floatBytes)
	})
	if rest := channels % b.Lanes; rest > 0 {
		w.finish(w.sums(weights, pixels), rest)
	}
	w.advance(pixels, -vectors*b.Lanes)
}

// mostUnrolledTaps keeps a kernel within the processor's cache of decoded instructions.
const mostUnrolledTaps = 25

// sums returns a vector of channels for each pixel.
func (w *depthwiseWriter) sums(weights vm.Scalar, pixels int) vm.Value {
	b, all := w.b, w.b.Const(dtype.F32, 0).Variable(pixels)
	t := directTile{b: b, vectors: 1, Direct: Direct{
		DType: dtype.F32, XType: dtype.F32, WType: dtype.F32,
		Groups: max(b.Lanes/w.Group, 1), In: w.Group, Out: min(w.Group, b.Lanes),
		Pixels: pixels, Stride: w.Along.Stride, Dilation: w.Along.Dilation,
		Reach:  slices.Repeat([]Range{{End: pixels}}, w.Along.Taps),
		XPixel: w.Pixel, XGroup: w.Group, XIn: 1, WTap: w.Group * w.Pixel, WIn: w.Pixel, WGroup: w.Group, WOut: 1,
	}}
	for pixel := range pixels {
		t.sums = append(t.sums, all.Part(pixel))
	}
	x, taps := b.Copy(w.x), b.Copy(weights)
	addRow := func() {
		if t.Groups > 1 {
			for in := range w.Group {
				t.addRow(x, taps, in)
			}
		} else {
			x, taps := b.Copy(x), b.Copy(taps)
			b.Times(w.Group, func() {
				t.addRow(x, taps, 0)
				b.Advance(x, floatBytes)
				b.Advance(taps, t.WIn*floatBytes)
			})
		}
		b.AdvanceBy(x, b.Argument(DepthwiseXRow))
		b.Advance(taps, w.Along.Taps*t.WTap*floatBytes)
	}
	if w.Rows*w.Along.Taps*w.Group > mostUnrolledTaps {
		b.Times(w.Rows, addRow)
		return all
	}
	for range w.Rows {
		addRow()
	}
	return all
}

// finish runs the epilogue on a few pixels at a time, which leaves it registers.
func (w *depthwiseWriter) finish(sums vm.Value, channels int) {
	e, together := &w.epilogue, w.b.Machine.Registers/4
	ofSums := slices.IndexFunc(e.Exprs, func(expr plan.Expr) bool {
		return expr.Op == ir.Param && expr.Access == len(w.pointers)
	})
	for first := 0; first < sums.Parts; first += together {
		s := &scope{
			count: channels, rows: min(together, sums.Parts-first),
			resolved: make([]bool, len(e.Pointers)), values: make([]vm.Value, len(e.Exprs)),
		}
		for i, pointer := range w.pointers {
			if a := &e.Accesses[i]; first*a.Strides[0] != 0 {
				pointer = w.b.Locate(vm.At(pointer, first*a.Strides[0]*ElementBytes(a)))
			}
			s.pointers = append(s.pointers, pointer)
		}
		s.values[ofSums] = sums.Slice(first, first+s.rows)
		e.store(s)
	}
}
