package native

import (
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// product multiplies some rows of A by one strip of B.
type product struct {
	byHeight      [kernel.TileRows + 1]*run.Code
	aRow, cRow    int // in bytes
	aheadPerGroup int
}

// tileRuns covers rows with tiles of two heights that differ by one, since a very low tile is slow.
func tileRuns(rows int) [2]struct{ height, tiles int } {
	tiles := ceilDiv(rows, kernel.TileRows)
	height := ceilDiv(rows, tiles)
	low := tiles*height - rows
	return [2]struct{ height, tiles int }{{height, tiles - low}, {height - 1, low}}
}

// product generates the kernels for the given numbers of rows. It fills in the description's Rows and ATile.
func (g *generator) product(d kernel.Product, rowCounts ...int) *product {
	p := &product{aRow: d.ARow * d.DType.Size(), cRow: d.CRow * d.DType.Size(), aheadPerGroup: kernel.AheadPerGroup(g.machine)}
	for _, rows := range rowCounts {
		for _, r := range tileRuns(rows) {
			if r.tiles > 0 && p.byHeight[r.height] == nil {
				d.Rows, d.ATile = r.height, r.height*d.ARow
				p.byHeight[r.height] = g.code(d)
			}
		}
	}
	return p
}

// productArgs says where one call of a product works.
type productArgs struct {
	a, b, c     uint64
	rows, depth int
	accumulate  bool
	ahead       uint64 // what the next call will read, to be fetched meanwhile
	aheadBytes  int
}

// prepare sets the arguments that all the tiles of a call share.
func (args *productArgs) prepare(frame []uint64, aheadStep int) {
	frame[kernel.ProductB], frame[kernel.ProductAheadStep] = args.b, uint64(aheadStep)
	frame[kernel.ProductGroups], frame[kernel.ProductRest] = uint64(args.depth/kernel.ProductUnroll), uint64(args.depth%kernel.ProductUnroll)
	if frame[kernel.ProductAccumulate] = 0; args.accumulate {
		frame[kernel.ProductAccumulate] = 1
	}
}

// callAcross multiplies one tile of A by so many strips.
func (p *product) callAcross(frame []uint64, args *productArgs, strips int) {
	args.prepare(frame, 0)
	frame[kernel.ProductA], frame[kernel.ProductC] = args.a, args.c
	frame[kernel.ProductTiles], frame[kernel.ProductAhead] = uint64(strips), args.b
	p.byHeight[args.rows].Call(frame)
}

func (p *product) call(frame []uint64, args *productArgs) {
	runs, groups := tileRuns(args.rows), args.depth/kernel.ProductUnroll
	a, c, ahead, aheadStep := args.a, args.c, args.ahead, 0
	if args.aheadBytes == 0 {
		ahead = args.b
	} else if groups > 0 {
		aheadStep = min(ceilDiv(args.aheadBytes, (runs[0].tiles+runs[1].tiles)*groups*p.aheadPerGroup), vm.CacheLine)
	}
	args.prepare(frame, aheadStep)
	for _, r := range runs {
		if r.tiles == 0 {
			continue
		}
		frame[kernel.ProductA], frame[kernel.ProductC] = a, c
		frame[kernel.ProductTiles], frame[kernel.ProductAhead] = uint64(r.tiles), ahead
		p.byHeight[r.height].Call(frame)
		a, c = a+uint64(r.tiles*r.height*p.aRow), c+uint64(r.tiles*r.height*p.cRow)
		ahead += uint64(r.tiles * groups * p.aheadPerGroup * aheadStep)
	}
}
