package kernel

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// GEMM describes the kernel that multiplies tiles of A, one below the other, by one strip of B, or one
// tile of A by strips side by side. A tile of the result stays in registers throughout. Strides count elements.
type GEMM struct {
	DType, BType  dtype.DType // B may be narrower than the arithmetic
	Words         dtype.DType // if set, A and B are words that hold several elements; B's have this type
	Rows, Columns int         // of one tile

	ATile, ARow, ADepth int
	BDepth, BPanel      int  // a strip is one or more panels, each contiguous along its columns
	BPadded             bool // whole vectors of B can be read
	CRow                int
	Across              bool // each tile of the result lies beside the last, not below it
	Fetches             bool // each tile first prefetches from a list of addresses
}

// The arguments of a GEMM.
const (
	GEMMInA = iota
	GEMMInB
	GEMMOut
	GEMMTiles
	GEMMTurns      // the depth over GEMMUnroll
	GEMMRest       // and the remainder
	GEMMAccumulate // 1 to add to C, 0 to overwrite it
	GEMMAhead      // the address of what a later call will read
	GEMMAheadStep  // by how many bytes each prefetch of it moves on
	GEMMList       // the address of the list, if it fetches
	GEMMListed     // how many entries each tile takes
	gemmArguments
)

// FetchBytes is how much a GEMM prefetches from each address in its list.
const FetchBytes = 2 * vm.CacheLine

// GEMMUnroll is how much depth one turn of the innermost loop covers.
const GEMMUnroll = 4

// TileRows is the height of a full tile. With a panel's vectors it fills the registers.
const TileRows = 6

// PanelColumns returns the width of a full tile.
func PanelColumns(m *vm.Machine, t dtype.DType) int {
	return m.Registers / 8 * m.VectorBytes / t.Size()
}

// PrefetchesPerTurn returns the number of prefetches in one turn: enough for two tiles to fetch a whole panel.
func PrefetchesPerTurn(m *vm.Machine) int {
	return GEMMUnroll * PanelColumns(m, dtype.U8) / vm.CacheLine / 2
}

// AppendKey implements Description.
func (p GEMM) AppendKey(key []byte) []byte {
	key = append(key, 'p', byte(p.DType), byte(p.BType), byte(p.Words), flags(p.BPadded, p.Across, p.Fetches))
	return ir.AppendInts(key, []int{p.Rows, p.Columns, p.ATile, p.ARow, p.ADepth, p.BDepth, p.BPanel, p.CRow})
}

func flags(bits ...bool) (packed byte) {
	for i, set := range bits {
		if set {
			packed |= 1 << i
		}
	}
	return packed
}

// Write implements Description.
func (p GEMM) Write(m *vm.Machine) *vm.Builder {
	size := p.DType.Size()
	b := vm.NewBuilder(m, size, gemmArguments)
	moving, still := GEMMInA, GEMMInB
	if p.Across {
		moving, still = still, moving
	}
	operand, tileC := b.Copy(b.Argument(moving)), b.Copy(b.Argument(GEMMOut))
	ahead, aheadStep := b.Copy(b.Argument(GEMMAhead)), b.Copy(b.Argument(GEMMAheadStep))
	var list vm.Scalar
	if p.Fetches {
		list = b.Copy(b.Argument(GEMMList))
	}
	b.Repeat(b.Argument(GEMMTiles), func() {
		if p.Fetches {
			b.Repeat(b.Argument(GEMMListed), func() {
				b.Prefetch(vm.At(b.LoadInteger(vm.At(list, 0)), 0), FetchBytes)
				b.Advance(list, 8)
			})
		}
		t := tile{GEMM: p, b: b, atA: b.Copy(operand), atB: b.Copy(b.Argument(still))}
		if p.Across {
			t.atA, t.atB = t.atB, t.atA
		}
		rowOfC := func(row int) vm.Address { return vm.At(tileC, row*p.CRow*size) }
		for row := range p.Rows {
			t.sums = append(t.sums, b.Const(p.DType, 0).Variable((p.Columns+b.Lanes-1)/b.Lanes))
			b.Prefetch(rowOfC(row), p.Columns*size)
		}
		b.Repeat(b.Argument(GEMMTurns), func() {
			for range PrefetchesPerTurn(m) {
				b.Prefetch(vm.At(ahead, 0), 1)
				b.AdvanceBy(ahead, aheadStep)
			}
			t.steps(GEMMUnroll)
		})
		b.Repeat(b.Argument(GEMMRest), func() { t.steps(1) })
		b.Repeat(b.Argument(GEMMAccumulate), func() {
			for row, sums := range t.sums {
				parts, runs := b.Contiguous(p.DType, rowOfC(row), p.Columns)
				for part := range parts {
					old := b.LoadRuns(p.DType, 1, func(int) vm.Run { return runs(part) })
					sums.Part(part).Update(vm.Add, sums.Part(part), old)
				}
			}
		})
		for row, sums := range t.sums {
			b.Store(p.DType, rowOfC(row), p.Columns, sums)
		}
		if p.Across {
			b.Advance(operand, p.Columns/PanelColumns(m, p.DType)*p.BPanel*p.BType.Size())
			b.Advance(tileC, p.Columns*size)
		} else {
			b.Advance(operand, p.ATile*size)
			b.Advance(tileC, p.Rows*p.CRow*size)
		}
	})
	return b
}

type tile struct {
	GEMM
	b        *vm.Builder
	atA, atB vm.Scalar
	sums     []vm.Value // one bundle for each row
}

// steps adds so many outer products to the sums.
func (t *tile) steps(count int) {
	b, panel := t.b, PanelColumns(t.b.Machine, t.DType)
	for step := range count {
		ofA := make([]vm.Value, t.Rows)
		for first := 0; first < t.Columns; first += panel {
			columns := min(t.Columns-first, panel)
			if t.BPadded {
				columns = (columns + b.Lanes - 1) / b.Lanes * b.Lanes
			}
			offset := (step*t.BDepth + first/panel*t.BPanel) * t.BType.Size()
			ofB := b.Load(t.BType, vm.At(t.atB, offset), columns).Convert(t.DType)
			for row := range t.Rows {
				if first == 0 {
					ofA[row] = b.Broadcast(t.DType, vm.At(t.atA, (step*t.ADepth+row*t.ARow)*t.DType.Size()))
				}
				sums := t.sums[row].Slice(first/b.Lanes, first/b.Lanes+ofB.Parts)
				t.accumulate(sums, ofA[row], ofB)
			}
		}
	}
	b.Advance(t.atA, count*t.ADepth*t.DType.Size())
	b.Advance(t.atB, count*t.BDepth*t.BType.Size())
}

func (t *tile) accumulate(sums, ofA, ofB vm.Value) {
	switch {
	case t.Words != 0:
		sums.DotWords(t.Words, ofA, ofB)
	case t.DType.Is(dtype.Float):
		sums.Update(vm.MulAdd, ofA, ofB, sums)
	default:
		sums.Update(vm.Add, sums, ofA.Mul(ofB))
	}
}
