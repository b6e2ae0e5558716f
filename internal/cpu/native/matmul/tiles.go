package matmul

import (
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
)

// pieces keeps the chains of float additions short, which lowers the error of a long product.
func (m *gemm) pieces(depth int) tiling.Axis {
	if depth <= m.longestChain {
		return tiling.Axis{Total: depth, Size: depth, Count: 1}
	}
	return tiling.Evenly(depth, m.longestChain, kernel.GEMMUnroll)
}

// nextPiece moves on by the depth that has just been multiplied.
func (m *gemm) nextPiece(args *gen.MicrokernelArgs) {
	args.A += uint64(args.Depth * m.tile.ADepth * m.DType.Size())
	args.B += uint64(args.Depth * m.tile.BDepth * m.tile.BType.Size())
	args.Ahead += uint64(args.AheadBytes)
	args.Accumulate = true
}

// multiplyDown multiplies all of a part's rows by one strip.
func (m *gemm) multiplyDown(frame []uint64, p *gen.Microkernel, whole *gen.MicrokernelArgs) {
	if whole.Depth <= m.longestChain {
		p.Call(frame, whole)
		return
	}
	pieces := m.pieces(whole.Depth)
	args := gen.MicrokernelArgs{ // a field at a time, since a wider copy would wait for the last kernel's stores
		A: whole.A, B: whole.B, C: whole.C, Rows: whole.Rows, Accumulate: whole.Accumulate,
		Ahead: whole.Ahead, AheadBytes: tiling.CeilDiv(whole.AheadBytes, pieces.Count), Fetches: whole.Fetches,
	}
	for i := range pieces.Count {
		_, args.Depth = pieces.At(i)
		p.Call(frame, &args)
		m.nextPiece(&args)
	}
}

// multiplyAcross multiplies a whole part, one tile of A after another.
func (m *gemm) multiplyAcross(frame []uint64, s *strip, whole *gen.MicrokernelArgs, columns int) {
	strips, rest, size := columns/s.columns, columns%s.columns, m.DType.Size()
	restB := uint64(strips * s.columns / m.panel * m.tile.BPanel * m.tile.BType.Size())
	restC := uint64(strips * s.columns * size)
	tile, pieces := *whole, m.pieces(whole.Depth)
	for _, r := range gen.TileRuns(whole.Rows) {
		for range r.Tiles {
			args := tile
			args.Rows = r.Height
			for i := range pieces.Count {
				_, args.Depth = pieces.At(i)
				if strips > 0 {
					s.microkernels.Of(s.columns).CallAcross(frame, &args, strips)
				}
				if rest > 0 {
					last := args
					last.B, last.C = last.B+restB, last.C+restC
					s.microkernels.Of(rest).CallAcross(frame, &last, 1)
				}
				m.nextPiece(&args)
			}
			tile.A += uint64(r.Height * m.tile.ARow * size)
			tile.C += uint64(r.Height * m.tile.CRow * size)
		}
	}
}
