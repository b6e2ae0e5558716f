package native

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A block's tiles go down one strip after another, so that the strip stays in the cache while the next is
// fetched. Where A or the result is the most of the traffic they go across, along the rows of both.

func (m *matmul) goesAcross(stagesA bool) bool {
	const shallow, wide = 24, 96
	rows, columns := ir.Product(m.rowDims), m.Epilogue.Dims[m.columnAxis]
	if !stagesA && !m.evenRows(&m.A) {
		return false
	}
	isThin := m.Depth > longestChain && columns <= m.panel && rows > rowUnit && !m.transposesA()
	return isThin || m.Depth <= shallow && columns >= wide
}

const longestChain = 256

// pieces keeps the chains of float additions short, which lowers the error of a long product.
// A few rows are bound by memory, which they read best in one go.
func (m *matmul) pieces(depth int) blocks {
	if depth <= longestChain || m.rows.total <= rowUnit || m.DType != dtype.F32 || m.Words.A != 0 {
		return blocks{total: depth, size: depth, count: 1}
	}
	return evenBlocks(depth, longestChain, kernel.ProductUnroll)
}

// nextPiece moves on by the depth that has just been multiplied.
func (m *matmul) nextPiece(args *productArgs) {
	args.a += uint64(args.depth * m.tile.ADepth * m.DType.Size())
	args.b += uint64(args.depth * m.tile.BDepth * m.tile.BType.Size())
	args.ahead, args.accumulate = args.ahead+uint64(args.aheadBytes), true
}

// multiplyDown multiplies all of a block's rows by one strip.
func (m *matmul) multiplyDown(frame []uint64, p *product, whole *productArgs) {
	pieces := m.pieces(whole.depth)
	if pieces.count == 1 {
		p.call(frame, whole)
		return
	}
	args := *whole
	args.aheadBytes = ceilDiv(whole.aheadBytes, pieces.count)
	for i := range pieces.count {
		_, args.depth = pieces.at(i)
		p.call(frame, &args)
		m.nextPiece(&args)
	}
}

// multiplyAcross multiplies a whole block, one tile of A after another.
func (m *matmul) multiplyAcross(frame []uint64, whole *productArgs, columns int) {
	strips, rest, size := columns/m.strip, columns%m.strip, m.DType.Size()
	restB, restC := uint64(strips*m.strip/m.panel*m.tile.BPanel*m.tile.BType.Size()), uint64(strips*m.strip*size)
	tile, pieces := *whole, m.pieces(whole.depth)
	for _, r := range tileRuns(whole.rows) {
		for range r.tiles {
			args := tile
			args.rows = r.height
			for i := range pieces.count {
				if _, args.depth = pieces.at(i); strips > 0 {
					m.products.of(m.strip).callAcross(frame, &args, strips)
				}
				if last := args; rest > 0 {
					last.b, last.c = last.b+restB, last.c+restC
					m.products.of(rest).callAcross(frame, &last, 1)
				}
				m.nextPiece(&args)
			}
			tile.a, tile.c = tile.a+uint64(r.height*m.tile.ARow*size), tile.c+uint64(r.height*m.tile.CRow*size)
		}
	}
}
