package kernel

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A row of activations is rounded to groups of 32 signed bytes, each of which follows these words.
const (
	// F32: what one unit is worth.
	groupScale = 0
	// I32 for each sub-block: its sum times minus the weights' Zero; with mins, its sum as F32.
	groupCorrection = groupScale + 4
	groupValues     = 16
)

// A value that is split is digitBase times its high digit plus its low one, and neither passes half the base.
const (
	digitBits = 4
	digitBase = 1 << digitBits
)

// fillsBytes reports whether a format's weights need all eight bits.
func fillsBytes(l *quant.Layout) bool { return l.LargestWeight() > math.MaxInt8 }

// splitsValues reports whether activations are stored as two digits, because two products of whole bytes would
// overflow a 16-bit sum. Splitting the weights would cost instructions in every tile, and twice the registers.
func splitsValues(m *vm.Machine, l *quant.Layout) bool { return fillsBytes(l) && !m.MultipliesQuads() }

// RoundedGroupBytes returns the size of a group with its words.
func RoundedGroupBytes(m *vm.Machine, l *quant.Layout) int {
	if splitsValues(m, l) {
		return groupValues + 2*quant.GroupLength
	}
	return groupValues + quant.GroupLength
}

// signBias returns what is taken off each weight so that it is a signed byte, on a machine that needs that.
func signBias(m *vm.Machine, l *quant.Layout) int {
	if fillsBytes(l) && m.SignsWeights() {
		return 128
	}
	return 0
}

// The arguments of RoundGroups, QuantizedGEMM and ExpandPanel.
const (
	BlockFrom        = iota // the activations
	BlockTo                 // the result
	BlockCount              // turns for QuantizedGEMM, and blocks for ExpandPanel
	BlockPanels             // the address of the first panel
	BlockStreamBytes        // from one stream of panels to the next
	blockArguments
)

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
	// QuantizedTileRows is the height of a full tile. Some of its sums are spilled, which costs less than
	// unpacking the weights more often.
	QuantizedTileRows = 8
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
	groupOfA := RoundedGroupBytes(m, p.Panel.Layout)
	blockOfA := p.Panel.Length / quant.GroupLength * groupOfA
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
					b.Advance(atA, groupOfA)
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

// multipliable returns some quads as the machine can multiply them.
func (r *panelReader) multipliable(firstQuad, count int) (quads []vm.Value) {
	for i := range count {
		quad := r.quad(firstQuad + i)
		if bias := signBias(r.b.Machine, r.Layout); bias != 0 {
			quad = quad.Xor(quad.Bits(uint64(bias) * quant.EveryByte))
		}
		quads = append(quads, quad)
	}
	return quads
}

// addGroup unpacks each sub-block of a group once, for all the rows.
func (p QuantizedGEMM) addGroup(sums []vm.Value, weights *panelReader, atA vm.Scalar) {
	b, count := weights.b, p.Panel.SubLength/4
	for first := 0; first < quadsPerGroup; first += count {
		var totals, quads []vm.Value
		if b.Machine.MultipliesQuads() {
			totals = p.outerProducts(weights, atA, first, count)
		} else {
			quads = weights.multipliable(first, count)
		}
		step := weights.step(first)
		var offset vm.Value
		if p.Panel.HasMins {
			offset = weights.offset(first)
			if bias := signBias(b.Machine, p.Panel.Layout); bias != 0 {
				offset = step.MulAdd(offset.Const(float64(-bias)), offset)
			}
		}
		for row, sum := range sums {
			// A row is scaled after the next row's products have begun, so that the processor need not queue both.
			for len(totals) < min(row+2, len(sums)) {
				group := vm.At(atA, len(totals)*p.ARowBytes)
				totals = append(totals, p.addProducts(b, p.firstSum(b, group, first), quads, group, first))
			}
			group := vm.At(atA, row*p.ARowBytes)
			if p.Panel.HasMins {
				sum = offset.Apply(vm.NegMulAdd, b.Broadcast(dtype.F32, p.correction(group, first)), sum)
			}
			scale := step.Mul(b.Broadcast(dtype.F32, group.Plus(groupScale)))
			sums[row].Update(vm.MulAdd, totals[row].Convert(dtype.F32), scale, sum)
		}
	}
}

// outerProducts returns each row's products with a sub-block, taking one quad at a time through all the rows.
// An instruction that multiplies quads also adds, so one row's would each wait several cycles for the last.
func (p QuantizedGEMM) outerProducts(weights *panelReader, atA vm.Scalar, firstQuad, count int) []vm.Value {
	b, totals := weights.b, make([]vm.Value, p.Rows)
	for quad := firstQuad; quad < firstQuad+count; quad++ {
		ofWeights := weights.multipliable(quad, 1)
		for row := range totals {
			group := vm.At(atA, row*p.ARowBytes)
			if quad == firstQuad {
				totals[row] = p.firstSum(b, group, firstQuad)
			}
			totals[row] = p.addProducts(b, totals[row], ofWeights, group, quad)
		}
	}
	return totals
}

func (p QuantizedGEMM) correction(group vm.Address, firstQuad int) vm.Address {
	return group.Plus(groupCorrection + 4*(4*firstQuad/p.Panel.SubLength))
}

// firstSum returns what the products of a sub-block with one row's group are added to.
func (p QuantizedGEMM) firstSum(b *vm.Builder, group vm.Address, firstQuad int) vm.Value {
	if p.Panel.HasMins {
		return b.Const(dtype.I32, 0)
	}
	return b.Broadcast(dtype.I32, p.correction(group, firstQuad))
}

// addProducts returns total plus the products of some quads with those of one row's group.
func (p QuantizedGEMM) addProducts(
	b *vm.Builder, total vm.Value, quads []vm.Value, group vm.Address, firstQuad int,
) vm.Value {
	for _, digit := range p.digits(b, group.Plus(groupValues+4*firstQuad)) {
		total = total.DotBytes(quads, p.Panel.LargestWeight(), digit)
	}
	return total
}

// digits returns the rounded activations from an address on.
func (p QuantizedGEMM) digits(b *vm.Builder, values vm.Address) []vm.Digit {
	from := func(start vm.Address) func(int) vm.Value {
		return func(quad int) vm.Value { return b.Broadcast(dtype.I32, start.Plus(4*quad)) }
	}
	if !splitsValues(b.Machine, p.Panel.Layout) {
		return []vm.Digit{{Quad: from(values), Largest: math.MaxInt8, Factor: 1}}
	}
	return []vm.Digit{
		{Quad: from(values), Largest: digitBase / 2, Factor: 1},
		{Quad: from(values.Plus(quant.GroupLength)), Largest: digitBase / 2, Factor: digitBase},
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
