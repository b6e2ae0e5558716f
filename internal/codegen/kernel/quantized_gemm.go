package kernel

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A row of activations is rounded to groups of 32 signed bytes, each followed by these words.
const (
	// F32: what one unit is worth.
	groupScale = quant.GroupLength
	// I32 for each span: its sum times minus the weights' Zero; with mins, each sub-block's sum as F32.
	groupCorrection = groupScale + 4
	// RoundedGroupBytes is the size of a group with its words.
	RoundedGroupBytes = 48
)

// fillsBytes reports whether a format's weights need all eight bits.
func fillsBytes(l *quant.Layout) bool { return l.LargestWeight() > math.MaxInt8 }

// quadsPerSpan returns how many quads are summed as integers before they are scaled.
func quadsPerSpan(m *vm.Machine, l *quant.Layout) int {
	if fillsBytes(l) && !m.MultipliesQuads() {
		return quadsPerGroup / 2 // each weight is split into two digits, which takes twice the registers
	}
	return l.SubLength / 4
}

// signBias returns what is taken off each weight so that it is a signed byte, on a machine that needs that.
func signBias(m *vm.Machine, l *quant.Layout) int {
	if fillsBytes(l) && m.DotProducts.Has(vm.I8Quads) {
		return 128
	}
	return 0
}

// The arguments of RoundGroups, QuantizedGEMM and ExpandPanel.
const (
	BlockFrom        = iota // the activations
	BlockTo                 // the result
	BlockCount              // groups for RoundGroups, turns for QuantizedGEMM, and blocks for ExpandPanel
	BlockPanels             // the address of the first panel
	BlockStreamBytes        // from one stream of panels to the next
	blockArguments
)

// RoundGroups describes the kernel that rounds contiguous F32 activations for a QuantizedGEMM.
type RoundGroups struct{ Format quant.Format }

// AppendKey implements Description.
func (r RoundGroups) AppendKey(key []byte) []byte { return append(key, 'R', byte(r.Format)) }

// Write implements Description.
func (r RoundGroups) Write(m *vm.Machine) *vm.Builder {
	b, l := vm.NewBuilder(m, 4, blockArguments), r.Format.Layout()
	from, to := b.Copy(b.Argument(BlockFrom)), b.Copy(b.Argument(BlockTo))
	b.Repeat(b.Argument(BlockCount), func() {
		x := b.Load(dtype.F32, vm.At(from, 0), quant.GroupLength)
		// As integers a NaN is the largest magnitude of all, so it reaches the scale and then the result.
		largest := x.Signed().And(b.Bits(dtype.I32, math.MaxInt32)).Fold(vm.Value.Max).As(dtype.F32)
		scale := largest.Mul(x.Const(1.0 / math.MaxInt8))
		inverse := x.Const(math.MaxInt8).Div(largest).Min(x.Const(math.MaxFloat32))
		q := x.Mul(inverse).Apply(vm.Round).Convert(dtype.I32)
		b.Store(dtype.I8, vm.At(to, 0), quant.GroupLength, q)
		b.Store(dtype.F32, vm.At(to, groupScale), 1, scale)
		perSpan := 4 * quadsPerSpan(m, l) / b.Lanes
		if l.HasMins {
			perSpan = l.SubLength / b.Lanes
		}
		for span := range q.Parts / perSpan {
			sum := q.Slice(span*perSpan, (span+1)*perSpan).Fold(vm.Value.Add)
			at := vm.At(to, groupCorrection+4*span)
			if l.HasMins {
				b.Store(dtype.F32, at, 1, sum.Convert(dtype.F32).Mul(scale))
			} else {
				b.Store(dtype.I32, at, 1, sum.Mul(sum.Const(float64(signBias(m, l)-l.Zero))))
			}
		}
		b.Advance(from, 4*quant.GroupLength)
		b.Advance(to, RoundedGroupBytes)
	})
	return b
}

// QuantizedGEMM describes the kernel that multiplies tiles of rounded activations, one below the
// other, by a panel of quantised weights; or one tile by several streams of panels at once.
type QuantizedGEMM struct {
	Panel         BlockPanel
	Rows, Columns int // of one tile; fewer columns than a panel's are the matrix's last
	Blocks        int // along the depth
	ARowBytes     int
	CRow          int
	Across        bool // each turn takes the next panel of each of QuantizedStreams, for columns side by side
}

const (
	// QuantizedTileRows is the height of a full tile.
	QuantizedTileRows = 4
	// QuantizedStreams is how many places in memory one row reads at once. A core reads one stream a third more slowly.
	QuantizedStreams = 4
)

// AppendKey implements Description.
func (p QuantizedGEMM) AppendKey(key []byte) []byte {
	return ir.AppendInts(append(key, 'B', byte(p.Panel.Format), flags(p.Across)), []int{
		p.Rows, p.Columns, p.Blocks, p.ARowBytes, p.CRow,
	})
}

// Write implements Description.
func (p QuantizedGEMM) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, 4, blockArguments)
	atA, tileC := b.Copy(b.Argument(BlockFrom)), b.Copy(b.Argument(BlockTo))
	streams := []*panelReader{{BlockPanel: p.Panel, b: b, at: b.Copy(b.Argument(BlockPanels))}}
	for p.Across && len(streams) < QuantizedStreams {
		at := b.Copy(streams[len(streams)-1].at)
		b.AdvanceBy(at, b.Argument(BlockStreamBytes))
		streams = append(streams, &panelReader{BlockPanel: p.Panel, b: b, at: at})
	}
	blockOfA := p.Panel.Length / quant.GroupLength * RoundedGroupBytes
	b.Repeat(b.Argument(BlockCount), func() {
		sums := make([]vm.Value, len(streams)*p.Rows)
		for i := range sums {
			sums[i] = b.Const(dtype.F32, 0).Variable(p.Panel.Columns / b.Lanes)
		}
		b.Times(p.Blocks, func() {
			for i, weights := range streams {
				if i > 0 {
					b.Advance(atA, -blockOfA)
				}
				weights.groups(func() {
					p.addGroup(sums[i*p.Rows:][:p.Rows], weights, atA)
					b.Advance(atA, RoundedGroupBytes)
				})
			}
		})
		for i, sum := range sums {
			b.Store(dtype.F32, vm.At(tileC, 4*(i%p.Rows*p.CRow+i/p.Rows*p.Columns)), p.Columns, sum)
		}
		if p.Across {
			b.Advance(atA, -p.Blocks*blockOfA)
			b.Advance(tileC, 4*QuantizedStreams*p.Columns)
		} else {
			b.Advance(atA, p.Rows*p.ARowBytes-p.Blocks*blockOfA)
			b.Advance(streams[0].at, -p.Blocks*p.Panel.BlockBytes())
			b.Advance(tileC, 4*p.Rows*p.CRow)
		}
	})
	return b
}

// digits returns some quads as the machine can multiply them.
func (r *panelReader) digits(firstQuad, count int) []vm.Digit {
	whole := vm.Digit{Largest: r.LargestWeight(), Factor: 1}
	low, high := vm.Digit{Largest: 15, Factor: 1}, vm.Digit{Largest: 15, Factor: 16}
	splits := fillsBytes(r.Layout) && !r.b.Machine.MultipliesQuads()
	if splits && r.Levels != nil {
		for i := range count {
			integers := r.integers(firstQuad + i)
			low.Quads = append(low.Quads, r.lookUp(integers, func(weight byte) byte { return weight & 15 }))
			high.Quads = append(high.Quads, r.lookUp(integers, func(weight byte) byte { return weight >> 4 }))
		}
		return []vm.Digit{low, high}
	}
	for i := range count {
		quad := r.quad(firstQuad + i)
		if bias := signBias(r.b.Machine, r.Layout); bias != 0 {
			quad = quad.Xor(quad.Bits(uint64(bias) * quant.EveryByte))
		}
		whole.Quads = append(whole.Quads, quad)
	}
	if !splits {
		return []vm.Digit{whole}
	}
	for _, quad := range whole.Quads {
		low.Quads = append(low.Quads, moveBits(quad, 0, 0, 4))
		high.Quads = append(high.Quads, moveBits(quad, 4, 0, 4))
	}
	return []vm.Digit{low, high}
}

func (p QuantizedGEMM) addGroup(sums []vm.Value, weights *panelReader, atA vm.Scalar) {
	b, perSpan := weights.b, quadsPerSpan(weights.b.Machine, p.Panel.Layout)
	ofRow := func(t dtype.DType, row, offset int) vm.Value {
		return b.Broadcast(t, vm.At(atA, row*p.ARowBytes+offset))
	}
	for first := 0; first < quadsPerGroup; first += perSpan {
		digits, step := weights.digits(first, perSpan), weights.step(first)
		for row, sum := range sums {
			total := b.Const(dtype.I32, 0)
			if !p.Panel.HasMins {
				total = ofRow(dtype.I32, row, groupCorrection+4*first/perSpan)
			}
			total = total.Variable(sum.Parts)
			total.DotBytes(digits, func(quad int) vm.Value { return ofRow(dtype.I32, row, 4*(first+quad)) })
			sum.Update(vm.MulAdd, total.Convert(dtype.F32), step.Mul(ofRow(dtype.F32, row, groupScale)), sum)
		}
	}
	for sub := 0; p.Panel.HasMins && sub < quant.GroupLength/p.Panel.SubLength; sub++ {
		offset := weights.offset(sub * p.Panel.SubLength / 4)
		if bias := signBias(b.Machine, p.Panel.Layout); bias != 0 {
			offset = weights.step(0).MulAdd(offset.Const(float64(-bias)), offset)
		}
		for row, sum := range sums {
			sum.Update(vm.NegMulAdd, offset, ofRow(dtype.F32, row, groupCorrection+4*sub), sum)
		}
	}
}

// ExpandPanel describes the kernel that turns blocks of a panel into rows of F32, each RowStride long.
type ExpandPanel struct {
	Panel     BlockPanel
	RowStride int
}

// AppendKey implements Description.
func (e ExpandPanel) AppendKey(key []byte) []byte {
	return ir.AppendInts(append(key, 'E', byte(e.Panel.Format)), []int{e.RowStride})
}

// Write implements Description.
func (e ExpandPanel) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, 4, blockArguments)
	weights := &panelReader{BlockPanel: e.Panel, b: b, at: b.Copy(b.Argument(BlockPanels))}
	to := b.Copy(b.Argument(BlockTo))
	expandGroup := func() {
		for number := range quadsPerGroup {
			quad, step := weights.quad(number), weights.step(number)
			offset := step.Mul(step.Const(float64(e.Panel.Zero)))
			if e.Panel.HasMins {
				offset = weights.offset(number)
			}
			for i := range 4 {
				q := quad.ShiftRight(8 * i).And(quad.Bits(0xFF)).Signed().Convert(dtype.F32)
				b.Store(dtype.F32, vm.At(to, 4*(4*number+i)*e.RowStride), e.Panel.Columns,
					q.Apply(vm.MulSub, step, offset))
			}
		}
		b.Advance(to, 4*quant.GroupLength*e.RowStride)
	}
	b.Repeat(b.Argument(BlockCount), func() { weights.groups(expandGroup) })
	return b
}
