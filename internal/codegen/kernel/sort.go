package kernel

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Tile is as many keys, of I32 or I64, as a kernel sorts in registers: a power of 2, and two vectors at least.
type Tile struct {
	Key  dtype.DType
	Keys int
}

// TileFor returns the smallest tile that holds so many keys, or else the largest.
func TileFor(m *vm.Machine, key dtype.DType, keys int) Tile {
	lanes := m.VectorBytes / key.Size()
	t := Tile{key, 2 * lanes}
	for t.Keys < min(keys, m.Registers/2*lanes) {
		t.Keys *= 2
	}
	return t
}

// The arguments of SortTiles, SortRuns, MergeTiles and Least.
const (
	TileSource = iota
	TileTarget
	TileCount
	tileArguments
)

// eachTile writes a kernel whose body reads and writes so many bytes at each turn.
func eachTile(
	m *vm.Machine, key dtype.DType, read, written int, body func(b *vm.Builder, source, target vm.Address),
) *vm.Builder {
	b := vm.NewBuilder(m, key.Size(), tileArguments)
	source, target := b.Copy(b.Argument(TileSource)), b.Copy(b.Argument(TileTarget))
	b.Repeat(b.Argument(TileCount), func() {
		body(b, vm.At(source, 0), vm.At(target, 0))
		b.Advance(source, read)
		b.Advance(target, written)
	})
	return b
}

// SortTiles describes the kernel that sorts each Run of keys, a power of 2 within a tile.
type SortTiles struct {
	Tile
	Run int
}

// AppendKey implements Description.
func (s SortTiles) AppendKey(key []byte) []byte {
	return ir.AppendInts(append(key, "sort tiles"...), []int{int(s.Key), s.Keys, s.Run})
}

// Write implements Description.
func (s SortTiles) Write(m *vm.Machine) *vm.Builder {
	bytes := s.Keys * s.Key.Size()
	return eachTile(m, s.Key, bytes, bytes, func(b *vm.Builder, source, target vm.Address) {
		n := newNetwork(b, s.Keys/b.Lanes, func(vector int) vm.Value {
			return b.Load(s.Key, source.Plus(vector*m.VectorBytes), b.Lanes)
		})
		n.sort(s.Run)
		n.store(s.Key, target)
	})
}

// MergeTiles describes the kernel that fills each tile from two sorted runs. Its source is a list of Split.
type MergeTiles struct{ Tile }

// Split says where a tile's keys come from. A whole tile must be readable at both addresses.
type Split struct {
	First, Second uint64
	FromFirst     uint64 // how many; the rest come from Second
}

// SplitBytes is the size of a Split.
const SplitBytes = 24

// AppendKey implements Description.
func (t MergeTiles) AppendKey(key []byte) []byte {
	return ir.AppendInts(append(key, "merge tiles"...), []int{int(t.Key), t.Keys})
}

// Write implements Description.
func (t MergeTiles) Write(m *vm.Machine) *vm.Builder {
	const word = 8
	bytes := t.Keys * t.Key.Size()
	return eachTile(m, t.Key, SplitBytes, bytes, func(b *vm.Builder, split, target vm.Address) {
		first, second := b.LoadInteger(split), b.LoadInteger(split.Plus(word))
		b.Prefetch(vm.At(first, 2*bytes), bytes)
		b.Prefetch(vm.At(second, 2*bytes), bytes)
		fromFirst := b.Splat(t.Key, b.LoadInteger(split.Plus(2*word)))
		n := newNetwork(b, t.Keys/b.Lanes, func(vector int) vm.Value {
			rising := b.Load(t.Key, vm.At(first, vector*m.VectorBytes), b.Lanes)
			falling := b.Load(t.Key, vm.At(second, bytes-(vector+1)*m.VectorBytes), b.Lanes).Reversed()
			return b.Sequence(t.Key, vector*b.Lanes, 1).Less(fromFirst).Select(rising, falling)
		})
		n.finish(t.Keys)
		n.store(t.Key, target)
	})
}
