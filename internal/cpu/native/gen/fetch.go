package gen

import (
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// mostFetchesPerTile is about as many misses as a core can have in flight.
const mostFetchesPerTile = 12

// Fetches is a list of addresses, from which a microkernel prefetches a few before each tile.
type Fetches struct {
	list           []uint64
	perTile, taken int
}

// ReserveFetches sets aside a list for so many bytes.
func (g *Generator) ReserveFetches(bytes int) Region {
	return g.Reserve(8 * (bytes / kernel.FetchBytes))
}

// FetchesIn returns an empty list.
func (w *Workspace) FetchesIn(r Region) Fetches {
	list := memory.As[uint64](w.BytesOf(r))
	return Fetches{list: list[:0:len(list)]}
}

// Add lists some runs of bytes, a stride apart, as far as there is room.
func (f *Fetches) Add(start uint64, bytes, runs, stride int) {
	list := f.list
	for range runs {
		for at := start &^ (vm.CacheLine - 1); at < start+uint64(bytes) && len(list) < cap(list); at += kernel.FetchBytes {
			list = append(list, at)
		}
		start += uint64(stride)
	}
	f.list = list
}

// Spread shares the list among so many tiles.
func (f *Fetches) Spread(tiles int) {
	f.perTile = min(tiling.CeilDiv(len(f.list), max(tiles, 1)), mostFetchesPerTile)
}

// take gives the tiles of one call the same number each. The list's end may then overlap what the last call took.
func (f *Fetches) take(frame []uint64, tiles int) {
	perTile := min(f.perTile, tiling.CeilDiv(len(f.list)-f.taken, tiles), len(f.list)/tiles)
	f.taken = min(f.taken+perTile*tiles, len(f.list))
	frame[kernel.GEMMList] = AddressOf(f.list) + uint64(8*(f.taken-perTile*tiles))
	frame[kernel.GEMMListed] = uint64(perTile)
}
