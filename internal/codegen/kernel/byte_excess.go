package kernel

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Each column of a BytePanel has its excess at other places along the depth, so vectors of that run along the rows.

// ByteTranspose describes the kernel that transposes a group of rows of U8, as many as a vector has 16-bit halves.
// For each pair of each span it writes a vector, with the group's first rows in the lower halves and its last rows in
// the upper ones. The groups of a tile lie side by side.
type ByteTranspose struct{ Depth, ARow int }

// transposedPairBytes is the size of one pair of all a tile's rows.
const transposedPairBytes = 2 * ByteTileRows

// ByteGroupRows returns the number of rows in a group.
func ByteGroupRows(m *vm.Machine) int { return m.VectorBytes / 2 }

// TransposedBytes returns the size of a transposed tile.
func (p BytePanel) TransposedBytes() int { return p.spans() * SpanDepth / 2 * transposedPairBytes }

// AppendKey implements Description.
func (t ByteTranspose) AppendKey(key []byte) []byte {
	return ir.AppendInts(append(key, "transpose bytes"...), []int{t.Depth, t.ARow})
}

// Write implements Description. The arguments are the addresses of the rows and of the result.
func (t ByteTranspose) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, 4, 2)
	from, to := b.Copy(b.Argument(0)), b.Copy(b.Argument(1))
	NewBytePanel(m, t.Depth).eachSpan(b, from, func() {
		first := b.LoadColumns(dtype.U32, vm.At(from, 0), t.ARow)
		last := b.LoadColumns(dtype.U32, vm.At(from, b.Lanes*t.ARow), t.ARow)
		for quad := range spanQuads {
			lower, upper := first.Part(quad), last.Part(quad)
			at := vm.At(to, 2*quad*transposedPairBytes)
			b.Store(dtype.U32, at, b.Lanes, lower.And(lower.Bits(0xFFFF)).Or(upper.ShiftLeft(16)))
			at = at.Plus(transposedPairBytes)
			b.Store(dtype.U32, at, b.Lanes, lower.ShiftRight(16).Or(upper.And(upper.Bits(0xFFFF0000))))
		}
		b.Advance(to, SpanDepth/2*transposedPairBytes)
	})
	return b
}

// TransposeRow does for one row of a group what ByteTranspose does for them all.
func (p BytePanel) TransposeRow(group, row []byte, number int) {
	lanes := p.Columns / 2
	group = group[number%lanes*4+number/lanes*2:]
	for span := range p.spans() {
		from := row[p.spanStart(span):][:SpanDepth]
		for k := 0; k < SpanDepth; k += 2 {
			copy(group[(span*SpanDepth+k)/2*transposedPairBytes:][:2], from[k:k+2])
		}
	}
}

// ByteExcess describes the kernel that multiplies groups of a transposed tile by the excess of a BytePanel.
// It leaves the sums that a ByteGEMM starts from.
type ByteExcess struct{ Depth, Groups int }

// excessColumnBytes is the size of one column of a tile of sums.
const excessColumnBytes = 4 * ByteTileRows

// The arguments of a ByteExcess.
const (
	ExcessTile = iota
	ExcessPanel
	ExcessBundles
	ExcessColumns // the address of scratch memory, as large as that of the sums
	ExcessSums    // as ByteSums, for a whole tile
	excessArguments
)

// AppendKey implements Description.
func (e ByteExcess) AppendKey(key []byte) []byte {
	return ir.AppendInts(append(key, "excess"...), []int{e.Depth, e.Groups})
}

// Write implements Description.
func (e ByteExcess) Write(m *vm.Machine) *vm.Builder {
	b, panel := vm.NewBuilder(m, 4, excessArguments), NewBytePanel(m, e.Depth)
	rows, column := e.Groups*ByteGroupRows(m), b.Copy(b.Argument(ExcessColumns))
	zeros := b.Const(dtype.I32, 0).Variable(1)
	for i := range panel.Columns {
		b.Store(dtype.I32, vm.At(column, i*excessColumnBytes), rows, zeros)
	}
	bundle, tile := b.Locate(vm.At(b.Argument(ExcessPanel), panel.excessAt())), b.Copy(b.Argument(ExcessTile))
	lowerHalf := b.Bits(dtype.I32, 1).Variable(1)
	b.Repeat(b.Argument(ExcessBundles), func() {
		at := vm.Address{Base: column, Index: b.LoadInteger(vm.At(bundle, bundleColumnAt)), Scale: 1}
		for _, both := range e.multiplyBundle(b, tile, bundle) {
			for _, sums := range []vm.Value{both.DotShorts(lowerHalf), both.ShiftRight(16)} {
				b.Store(dtype.I32, at, b.Lanes, sums.Add(b.Load(dtype.I32, at, b.Lanes)))
				at = at.Plus(m.VectorBytes)
			}
		}
		b.Advance(bundle, bundleBytes)
	})

	first := b.Load(dtype.I32, vm.At(b.Argument(ExcessPanel), 0), panel.Columns)
	from, to := b.Copy(b.Argument(ExcessColumns)), b.Copy(b.Argument(ExcessSums))
	b.Times(rows/vm.ColumnsPerLoad, func() {
		for part := range first.Parts {
			byRow := b.LoadColumns(dtype.I32, vm.At(from, part*b.Lanes*excessColumnBytes), excessColumnBytes)
			byRow = byRow.Add(first.Part(part))
			for row := range byRow.Parts {
				b.Store(dtype.I32, vm.At(to, row*panel.LineBytes()+part*m.VectorBytes), b.Lanes, byRow.Part(row))
			}
		}
		b.Advance(from, 4*vm.ColumnsPerLoad)
		b.Advance(to, vm.ColumnsPerLoad*panel.LineBytes())
	})
	return b
}

// multiplyBundle returns the 16-bit sums of each group.
func (e ByteExcess) multiplyBundle(b *vm.Builder, tile, bundle vm.Scalar) []vm.Value {
	bias := b.Broadcast(dtype.I32, vm.At(bundle, bundleBiasAt))
	shorts := make([]vm.Value, e.Groups)
	for group := range shorts {
		shorts[group] = bias
	}
	for i := range spanQuads {
		at := vm.Address{Base: tile, Index: b.LoadInteger(vm.At(bundle, 8*i)), Scale: 1}
		weights := b.Broadcast(dtype.I32, vm.At(bundle, bundleWeightsAt+4*i))
		for group := range shorts {
			pairs := b.Load(dtype.I32, at.Plus(group*b.Machine.VectorBytes), b.Lanes)
			shorts[group] = shorts[group].AddBytePairs(pairs, weights)
		}
	}
	return shorts
}
