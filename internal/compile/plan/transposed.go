package plan

import (
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// transposedBlocks returns a Dot's second argument if that is a quantised matrix whose blocks lie across the depth,
// as in the gradient of a product with it.
func (p *planner) transposedBlocks(dot *ir.Node) (o Operand, ok bool) {
	w := ir.TransposedBlocks(dot)
	if w == nil {
		return o, false
	}
	length := w.Dims[1]
	a := rowMajor(p.bufferOf(ir.Unreshaped(w.Arg(0))), w.Arg(0))
	a.Strides = []int{1, length}
	return Operand{Access: a, Dims: dot.Arg(1).Dims, Blocks: w.BlockFormat(), RowLength: length}, true
}

// Untransposed returns a product whose B is the matrix that this one's is the transpose of, or else the same product.
// It serves only to pack that matrix.
func (m *Matmul) Untransposed() *Matmul {
	length := m.B.RowLength
	if length == 0 {
		return m
	}
	rowStride := length
	if m.B.Blocks != 0 {
		layout := m.B.Blocks.Layout()
		rowStride = layout.Count(length) * layout.Bytes
	}
	source := *m
	source.Epilogue, source.RowAxes, source.Depth = &Loop{Dims: []int{1, m.Depth}}, 1, length
	source.B.Dims, source.B.Strides = []int{1, m.Depth, length}, []int{0, rowStride, 1}
	source.B.Offset, source.B.RowLength = 0, 0
	return &source
}
