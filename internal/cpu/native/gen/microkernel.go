package gen

import (
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Microkernel multiplies some rows of A by one strip of B.
type Microkernel struct {
	byHeight             [kernel.TileRows + 1]*run.Code
	aRowBytes, CRowBytes int
	prefetchesPerTurn    int
}

// TileRun is some tiles of one height.
type TileRun struct{ Height, Tiles int }

// TileRuns covers rows with tiles of two heights that differ by one, since a very low tile is slow.
func TileRuns(rows int) [2]TileRun {
	tiles, height := highTiles(rows)
	low := tiles*height - rows
	return [2]TileRun{{height, tiles - low}, {height - 1, low}}
}

// highTiles returns the number of tiles, and the greater of their two heights.
func highTiles(rows int) (tiles, height int) {
	tiles = tiling.CeilDiv(rows, kernel.TileRows)
	height = kernel.TileRows
	for tiles*(height-1) >= rows {
		height--
	}
	return tiles, height
}

// Microkernel generates the kernels for the given numbers of rows. It fills in the description's Rows and ATile.
func (g *Generator) Microkernel(d kernel.GEMM, rowCounts ...int) *Microkernel {
	p := &Microkernel{
		aRowBytes: d.ARow * d.DType.Size(), CRowBytes: d.CRow * d.DType.Size(),
		prefetchesPerTurn: kernel.PrefetchesPerTurn(g.VM),
	}
	for _, rows := range rowCounts {
		for _, r := range TileRuns(rows) {
			if r.Tiles > 0 && p.byHeight[r.Height] == nil {
				d.Rows, d.ATile = r.Height, r.Height*d.ARow
				p.byHeight[r.Height] = g.Code(d)
			}
		}
	}
	return p
}

// MicrokernelArgs says where one call of a Microkernel works.
type MicrokernelArgs struct {
	A, B, C     uint64
	Rows, Depth int
	Accumulate  bool
	Ahead       uint64 // what the next call will read, to be fetched meanwhile
	AheadBytes  int
	Fetches     *Fetches // only for a kernel.GEMM that fetches
}

// prepare sets the arguments that all the tiles of a call share.
func (args *MicrokernelArgs) prepare(frame []uint64, aheadStep int) {
	frame[kernel.GEMMInB] = args.B
	frame[kernel.GEMMAheadStep] = uint64(aheadStep)
	frame[kernel.GEMMTurns] = uint64(args.Depth / kernel.GEMMUnroll)
	frame[kernel.GEMMRest] = uint64(args.Depth % kernel.GEMMUnroll)
	frame[kernel.GEMMAccumulate] = 0
	if args.Accumulate {
		frame[kernel.GEMMAccumulate] = 1
	}
}

// CallAcross multiplies one tile of A by so many strips.
func (p *Microkernel) CallAcross(frame []uint64, args *MicrokernelArgs, strips int) {
	args.prepare(frame, 0)
	frame[kernel.GEMMInA], frame[kernel.GEMMOut] = args.A, args.C
	frame[kernel.GEMMTiles], frame[kernel.GEMMAhead] = uint64(strips), args.B
	p.byHeight[args.Rows].Call(frame)
}

// Call multiplies the rows, a tile after another, by one strip. It keeps the runs of tiles out of memory, since
// copying an array that was just written would wait for all the stores of the last kernel.
func (p *Microkernel) Call(frame []uint64, args *MicrokernelArgs) {
	left, height := highTiles(args.Rows)
	turns := args.Depth / kernel.GEMMUnroll
	a, c, ahead, aheadStep := args.A, args.C, args.Ahead, 0
	if args.AheadBytes == 0 {
		ahead = args.B
	} else if turns > 0 {
		aheadStep = min(tiling.CeilDiv(args.AheadBytes, left*turns*p.prefetchesPerTurn), vm.CacheLine)
	}
	args.prepare(frame, aheadStep)
	for tiles := args.Rows - left*(height-1); left > 0; tiles = left {
		frame[kernel.GEMMInA], frame[kernel.GEMMOut] = a, c
		frame[kernel.GEMMTiles] = uint64(tiles)
		frame[kernel.GEMMAhead] = ahead
		if args.Fetches != nil {
			args.Fetches.take(frame, tiles)
		}
		p.byHeight[height].Call(frame)
		a, c = a+uint64(tiles*height*p.aRowBytes), c+uint64(tiles*height*p.CRowBytes)
		ahead += uint64(tiles * turns * p.prefetchesPerTurn * aheadStep)
		left, height = left-tiles, height-1
	}
}
