package kernel

import (
	"maps"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Direct describes the kernel that convolves tiles of neighbouring pixels of one row. The sums of a
// tile stay in registers for one bundle of channels: a vector of small groups, or some outputs
// of one group. Each input is loaded once for all the taps that meet it. Strides count elements.
type Direct struct {
	DType, XType, WType dtype.DType // the operands may be narrower than the arithmetic
	Groups, In, Out     int         // of one bundle

	Pixels           int
	Stride, Dilation int
	Reach            []Range // for each tap along the row, the pixels for which it is inside the image

	XPixel, XGroup, XIn           int // XIn only for a bundle of several groups; see DirectXIn
	WRow, WTap, WGroup, WIn, WOut int
	CPixel, CGroup                int
}

// Range is the indices from First up to End.
type Range struct{ First, End int }

// Has reports whether i is in the range.
func (r Range) Has(i int) bool { return r.First <= i && i < r.End }

// The arguments of a Direct.
const (
	DirectX = iota // where the first pixel's first tap would be, in the first row that is not padding
	DirectW        // the first row of taps, even if that is in the padding
	DirectC
	DirectTiles
	DirectBundles // of groups
	DirectRows    // of taps that are inside the image
	DirectAbove   // and of those before and after them, which are in the padding
	DirectBelow
	DirectXRow      // bytes from one row of taps to the next: an argument, so that one kernel serves every width
	DirectXIn       // likewise from one input channel to the next, for a bundle of one group
	DirectAhead     // where the epilogue will write the first pixel, which is fetched meanwhile
	DirectAheadStep // bytes from one such pixel to the next
	directArguments
)

// DirectVectors is the most vectors of one group's outputs that share an input.
const DirectVectors = 2

// DirectPixels returns the most pixels of a tile that has so many vectors for each.
func DirectPixels(m *vm.Machine, vectors int) int {
	if vectors == 1 {
		return m.Registers / 2
	}
	return m.Registers * 3 / 4 / vectors
}

// AppendKey implements Description.
func (d Direct) AppendKey(key []byte) []byte {
	key = ir.AppendInts(append(key, 'D', byte(d.DType), byte(d.XType), byte(d.WType)), []int{
		d.Groups, d.In, d.Out, d.Pixels, d.Stride, d.Dilation, d.XPixel, d.XGroup, d.XIn,
		d.WRow, d.WTap, d.WGroup, d.WIn, d.WOut, d.CPixel, d.CGroup,
	})
	for _, r := range d.Reach {
		key = ir.AppendInts(key, []int{r.First, r.End})
	}
	return key
}

// Write implements Description.
func (d Direct) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, d.DType.Size(), directArguments)
	tileX, tileC := b.Copy(b.Argument(DirectX)), b.Copy(b.Argument(DirectC))
	ahead := b.Copy(b.Argument(DirectAhead))
	b.Repeat(b.Argument(DirectTiles), func() {
		for range d.Pixels {
			b.Prefetch(vm.At(ahead, 0), d.Out*d.DType.Size())
			b.AdvanceBy(ahead, b.Argument(DirectAheadStep))
		}
		x, w, c := b.Copy(tileX), b.Copy(b.Argument(DirectW)), b.Copy(tileC)
		b.Repeat(b.Argument(DirectBundles), func() {
			tile := directTile{Direct: d, b: b, vectors: (d.Groups*d.Out + b.Lanes - 1) / b.Lanes}
			tile.sum(b.Copy(x), b.Copy(w))
			for pixel, sums := range tile.sums {
				b.Store(d.DType, vm.At(c, pixel*d.CPixel*d.DType.Size()), d.Groups*d.Out, sums)
			}
			b.Advance(x, d.Groups*d.XGroup*d.XType.Size())
			b.Advance(w, d.Groups*d.WGroup*d.WType.Size())
			b.Advance(c, d.Groups*d.CGroup*d.DType.Size())
		})
		b.Advance(tileX, d.Pixels*d.Stride*d.XPixel*d.XType.Size())
		b.Advance(tileC, d.Pixels*d.CPixel*d.DType.Size())
	})
	return b
}

type directTile struct {
	Direct
	b       *vm.Builder
	vectors int
	sums    []vm.Value // one bundle for each pixel
}

func (d *directTile) sum(rowX, rowW vm.Scalar) {
	b := d.b
	for range d.Pixels {
		d.sums = append(d.sums, b.Const(d.DType, 0).Variable(d.vectors))
	}
	b.Repeat(b.Argument(DirectAbove), func() { d.addPaddedRow(rowX, rowW) })
	b.Repeat(b.Argument(DirectRows), func() {
		d.eachInput(rowX, rowW, d.addRow)
		b.AdvanceBy(rowX, b.Argument(DirectXRow))
		b.Advance(rowW, d.WRow*d.WType.Size())
	})
	b.Repeat(b.Argument(DirectBelow), func() { d.addPaddedRow(rowX, rowW) })
}

// eachInput writes body for every input channel, unrolled where the lanes must be shuffled.
func (d *directTile) eachInput(rowX, rowW vm.Scalar, body func(x, w vm.Scalar, in int)) {
	if d.Groups > 1 || d.In == 1 {
		for in := range d.In {
			body(rowX, rowW, in)
		}
		return
	}
	x, w := d.b.Copy(rowX), d.b.Copy(rowW)
	d.b.Times(d.In, func() {
		body(x, w, 0)
		d.b.AdvanceBy(x, d.b.Argument(DirectXIn))
		d.b.Advance(w, d.WIn*d.WType.Size())
	})
}

// timesPadding returns a weight times 0: NaN if it is not finite, and otherwise +0.
func timesPadding(weight vm.Value) vm.Value { return weight.Sub(weight) }

// addPaddedRow adds a row of taps that lies in the padding, which is the same for every pixel, and moves rowW past it.
func (d *directTile) addPaddedRow(rowX, rowW vm.Scalar) {
	if d.DType.Is(dtype.Float) {
		total := d.b.Const(d.DType, 0).Variable(d.vectors)
		d.eachInput(rowX, rowW, func(_, w vm.Scalar, in int) {
			for tap := range d.Reach {
				total.Update(vm.Or, timesPadding(d.weight(w, tap, in)), total) // as good as adding, and sooner done
			}
		})
		for _, sum := range d.sums {
			sum.Update(vm.Add, total, sum)
		}
	}
	d.b.Advance(rowW, d.WRow*d.WType.Size())
}

// addPaddedTap adds a tap to the pixels for which it lies to the left or the right of the image.
func (d *directTile) addPaddedTap(w vm.Scalar, tap, in int) {
	reach := d.Reach[tap]
	if reach.End-reach.First == d.Pixels || !d.DType.Is(dtype.Float) {
		return
	}
	product := timesPadding(d.weight(w, tap, in))
	for pixel, sum := range d.sums {
		if !reach.Has(pixel) {
			sum.Update(vm.Add, product, sum)
		}
	}
}

func (d *directTile) weight(w vm.Scalar, tap, in int) vm.Value {
	return d.channels(d.WType, vm.At(w, (tap*d.WTap+in*d.WIn)*d.WType.Size()), d.WGroup, d.Out, d.WOut)
}

// addRow adds one row of taps over one input channel, as many taps at a time as the registers hold.
func (d *directTile) addRow(x, w vm.Scalar, in int) {
	const forInputs = 2
	held := max((d.b.Machine.Registers-forInputs)/d.vectors-d.Pixels, 1)
	type meeting struct{ tap, pixel int }
	for taps := range slices.Chunk(ir.Span(0, len(d.Reach)), held) {
		weights, byColumn := make([]vm.Value, len(d.Reach)), map[int][]meeting{}
		for _, tap := range taps {
			d.addPaddedTap(w, tap, in)
			for pixel := d.Reach[tap].First; pixel < d.Reach[tap].End; pixel++ {
				column := pixel*d.Stride + tap*d.Dilation
				byColumn[column] = append(byColumn[column], meeting{tap, pixel})
			}
		}
		for _, column := range slices.Sorted(maps.Keys(byColumn)) {
			input := d.input(vm.At(x, column*d.XPixel*d.XType.Size()), in)
			for _, m := range byColumn[column] {
				if weights[m.tap].Parts == 0 {
					weights[m.tap] = d.weight(w, m.tap, in)
				}
				d.accumulate(d.sums[m.pixel], input, weights[m.tap])
			}
		}
	}
}

func (d *directTile) accumulate(sums, input, weights vm.Value) {
	fitsI16 := d.WType == dtype.I16 || d.WType.WidensTo(dtype.I16)
	switch {
	case d.DType.Is(dtype.Float):
		sums.Update(vm.MulAdd, input, weights, sums)
	case d.XType == dtype.U8 && fitsI16 && d.b.Machine.DotProducts.Has(vm.U8I8Pairs):
		// The upper half of each input is 0, and x86 multiplies halves quicker than whole lanes.
		for part := range sums.Parts {
			sums.Part(part).DotWords(dtype.I16, input, weights.Part(part))
		}
	default:
		sums.Update(vm.Add, sums, input.Mul(weights))
	}
}

// input returns, in each lane, one input channel of that lane's group.
func (d *directTile) input(pixel vm.Address, in int) vm.Value {
	if d.Groups == 1 {
		return d.b.Broadcast(d.XType, pixel).Convert(d.DType)
	}
	all := d.channels(d.XType, pixel, d.XGroup, d.In, d.XIn)
	if d.In == 1 && d.Out == 1 {
		return all
	}
	return all.Part(0).Shuffle(all.Part(all.Parts-1), func(lane int) int {
		return min(lane/d.Out, d.Groups-1)*d.In + in
	})
}

// channels loads so many channels of each of the bundle's groups.
func (d *directTile) channels(stored dtype.DType, start vm.Address, groupStride, each, stride int) vm.Value {
	if each == 1 {
		stride = groupStride
	}
	if d.Groups == 1 || groupStride == each*stride {
		return loadStrided(d.b, stored, start, d.Groups*each, stride).Convert(d.DType)
	}
	count, lanes := d.Groups*each, d.b.Lanes
	return d.b.LoadRuns(stored, (count+lanes-1)/lanes, func(part int) vm.Run {
		return vm.Run{Count: min(count-part*lanes, lanes), Lane: func(lane int) vm.Address {
			channel := part*lanes + lane
			return start.Plus((channel/each*groupStride + channel%each*stride) * stored.Size())
		}}
	}).Convert(d.DType)
}

func loadStrided(b *vm.Builder, stored dtype.DType, start vm.Address, count, stride int) vm.Value {
	step := stride * stored.Size()
	return b.LoadRuns(stored, (count+b.Lanes-1)/b.Lanes, func(part int) vm.Run {
		return vm.Run{Start: start.Plus(part * b.Lanes * step), Stride: step, Count: min(count-part*b.Lanes, b.Lanes)}
	})
}
